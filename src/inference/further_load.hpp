// Which further load would fix the most of an anisotropic material's open constants.
//
// Each candidate is a uniform stress along or between the material's axes, whose strains are
// measured as well as those of the best load so far. That needs no solve.
#pragma once

#include "src/inference/estimates.hpp"
#include "src/problem/problem.hpp"
#include "src/problem/solution.hpp"

namespace voxfit {

struct FurtherLoad {
  Index material;
  Index stress;              ///< its component in Voigt's order, along the material's `axes`
  std::vector<Index> fixes;  ///< the open parameters that it would fix
};

/// For each anisotropic material with open parameters. `root` is that of the genes' covariance.
std::vector<FurtherLoad> further_loads(const Problem& problem, const Genes& optimum,
                                       const Eigen::MatrixXd& root, const Estimates& estimates,
                                       const Solution& solution);

}  // namespace voxfit
