// Gauss-Newton within bounds, damped as by Levenberg and Marquardt.
#pragma once

#include "src/parameters/parameters.hpp"

namespace voxfit {

struct Linearisation {
  double deviance = 0;
  Eigen::VectorXd residuals;  ///< in units of sigma
  Eigen::MatrixXd jacobian;   ///< by the genes
};

/// The jacobian may be left out where it is not asked for.
using LeastSquares = std::function<Linearisation(const Genes&, bool with_jacobian)>;

/// The local minimum of the deviance within [0, 1], and within `reach` of the start in every gene.
/// It does not move along directions that the data leave open.
Genes polish(const LeastSquares& misfit, const Genes& start, double reach = 1);

/// The same for residuals that are linear in the genes.
Genes polish(const Linearisation& at_start, const Genes& start);

}  // namespace voxfit
