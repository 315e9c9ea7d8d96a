// Fits the offset between the cameras' frame and the specimen, for points on a surface.
//
// The offset moves the points over the surface, and so changes what the model reads there. It is
// fitted to a best fit's fields, together with the parameters, which takes no solve. Only where it
// is significant do the points move, and is the best fit found again.
#pragma once

#include "src/studies/best_fit.hpp"

namespace voxfit {

/// Of one load. Its three amounts are in mm: the shifts along the surface's two other axes of the
/// mesh, and the arc of a turn from the first of those to the second.
struct CameraOffset {
  Index load;
  Eigen::Vector3d centre;  ///< of the turn: that of the points, where the case puts them
  double radius;           ///< of the arc: the points' rms distance from there
  Eigen::Vector3d amounts = Eigen::Vector3d::Zero();  ///< that the points have been moved by
  /// Their standard errors. Infinite for one that the data do not fix.
  Eigen::Vector3d errors = Eigen::Vector3d::Constant(HUGE_VAL);
  std::shared_ptr<const Observation> observation = {};  ///< with the points where they now are
  /// The derivatives of the load's residuals by the amounts. Empty where no best fit was found.
  Eigen::MatrixXd rates = {};
};

/// As find_best_fit, and moves the full problem's points by the offsets that it gives in `cameras`.
BestFit find_aligned_fit(ReducedProblem& reduced, SupportFit& supports, const SearchSpec& spec,
                         std::vector<CameraOffset>& cameras, Verdict& verdict);

/// Adds the offsets to the nuisance, so that their uncertainty reaches the parameters'.
Linearisations with_offsets(Linearisations loads, const std::vector<CameraOffset>& cameras);

}  // namespace voxfit
