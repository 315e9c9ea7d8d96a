// How far residuals follow their neighbours, and what that adds to the parameters' covariance.
#pragma once

#include <Eigen/Core>

namespace voxfit {

struct Correlation {
  double neighbours = 0;  ///< between the nearest points; 0 where chance explains it
  double reach = 0;       ///< in mm
  /// The sum over pairs of points of their correlation times their influences.
  Eigen::MatrixXd covariance;
};

/// `residuals` has a column for each point. `influence` has a row for each of their entries, and a
/// column for each parameter. `fitted` counts all that was fitted to them, which hides some
/// correlation.
Correlation find_correlation(const Eigen::Matrix3Xd& points, const Eigen::MatrixXd& residuals,
                             const Eigen::MatrixXd& influence, Eigen::Index fitted);

}  // namespace voxfit
