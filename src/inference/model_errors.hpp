// How far the genes would move, were the model wrong by as much as it is known to be.
//
// The fit is linear near its optimum, so one adjoint field for each gene and load tells the effect
// of every change of the mesh, the supports and the forces. All is in the coordinates that the
// columns of `covariance_root` give, where 1 is a standard error.
#pragma once

#include "src/problem/support_fit.hpp"

namespace voxfit {

/// Each matrix is a covariance.
struct ModelErrors {
  Eigen::MatrixXd measured_ends;  ///< from their errors outside their modes
  Eigen::MatrixXd contact;        ///< from where the other ends touch their platens
  Eigen::MatrixXd force;          ///< from applied forces
  Eigen::MatrixXd surface, mesh, spacing, systematic;
  /// The move for each unit of the logarithm of the volume, as the surface moves out. Empty where
  /// only `measured_ends` was found.
  Eigen::VectorXd by_volume = {};
  bool converged = true;
  Eigen::MatrixXd root = {};  ///< whose columns are the coordinates

  /// The same errors of the genes, in the coordinates of another root.
  ModelErrors in_terms_of(const Eigen::MatrixXd& other) const;
};

/// `solution` is that at `genes`. Without `all`, only the measured ends cost solves, and the other
/// covariances are zero.
ModelErrors find_model_errors(const ReducedProblem& reduced, const SupportFit& supports,
                              const Genes& genes, const Solution& solution, const ImageSpec& image,
                              bool all);

}  // namespace voxfit
