// A fit's residuals one by one, with their derivatives: what error bars are made of.
#pragma once

#include "src/optimise/polish.hpp"

namespace voxfit {

/// Of one load, in units of sigma. The rows are its displacement values, its measured reactions,
/// and then the priors of any nuisance.
struct Evidence {
  Index load;
  Eigen::VectorXd residuals;
  Eigen::MatrixXd jacobian;  ///< by the genes
  /// The derivatives by what else is fitted: rigid motions, and errors of measured boundaries.
  Eigen::MatrixXd nuisance;
  double noise_scale;  ///< what the load's whitened values were divided by

  /// Takes out of the residuals and the jacobian all that the nuisance can explain.
  void eliminate_nuisance();
};

using EvidenceAt = std::function<std::vector<Evidence>(const Genes&)>;

/// The same sum of squares in a few rows.
Linearisation condense(const std::vector<Evidence>& evidence);

/// A standard error beyond this, in the units of Parameter::span, means that the data say nothing.
inline constexpr double open_error = 10;

/// A matrix whose row norms are the genes' standard errors. Its columns are the independent
/// combinations, the least certain last.
Eigen::MatrixXd covariance_root(const Parameters& parameters, const Linearisation& misfit);

}  // namespace voxfit
