// A fit's residuals one by one, with their derivatives: what error bars are made of.
#pragma once

#include "src/optimise/least_squares.hpp"

namespace voxfit {

/// Of one load, in units of sigma. The rows are its observed values, its measured reactions, and
/// then the priors of any nuisance.
struct LoadLinearisation {
  Index load;
  Eigen::VectorXd residuals;
  Eigen::MatrixXd jacobian;  ///< by the genes
  /// The derivatives by what else is fitted: rigid motions, and then modes of the boundaries.
  Eigen::MatrixXd nuisance;
  double noise_scale;  ///< what the load's whitened values were divided by

  /// Takes out of the residuals and the jacobian all that the nuisance can explain.
  void eliminate_nuisance();
};

using Linearisations = std::vector<LoadLinearisation>;

/// The same sum of squares in a few rows.
Linearisation condense(const Linearisations& loads);

}  // namespace voxfit
