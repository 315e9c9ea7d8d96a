// Refits on halves of the measured points. Under a right model they agree within their errors.
#pragma once

#include "src/problem/problem.hpp"
#include "src/problem/residuals.hpp"

namespace voxfit {

struct Half {
  Genes genes;
  Eigen::VectorXd errors;  ///< of the genes, for independent noise
};

struct Halves {
  Index axis;
  double cut;  ///< in the mesh's frame
  std::array<Half, 2> sides;
};

/// For each axis along which the points spread. Each half has its own rigid motion, and all
/// reactions.
std::vector<Halves> refit_halves(const Model& model, const EvidenceAt& evidence_at,
                                 const Genes& optimum);

}  // namespace voxfit
