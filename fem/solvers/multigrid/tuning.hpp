// The choices of a multigrid cycle, side by side for a single solve and for a batch of candidates.
#pragma once

#include "fem/solvers/multigrid/chebyshev.hpp"

namespace voxfit::fem {

struct CycleTuning {
  /// The highest eigenvalue over the lowest that is damped, from level 2 on.
  double deep_smoothing_range;
  /// A coarse level is too stiff in bending and is solved only roughly, so its corrections fall
  /// short. Stretching them by this is nearly as good as a Krylov cycle, and needs no sums.
  float over_correction;
  /// A support acts on the coarse levels as a spring of this many times its node's diagonal. A
  /// softer one lets coarse corrections overshoot there, and a stiffer one slows their smoothing.
  float support_stiffening;

  /// On deep levels most cells are partly void, which makes their basis poor, and smoothing is
  /// cheap. So they get more of it.
  Smoother smoother(kernels::Index level) const {
    return level < 2 ? Smoother{2, 12} : Smoother{4, deep_smoothing_range};
  }
};

inline constexpr CycleTuning single_cycle{
    .deep_smoothing_range = 30, .over_correction = 1.65F, .support_stiffening = 4};

/// A batch's diagonal is the absolute row sums, which are several times the true diagonal. And it
/// cannot damp one candidate's cycle, so it over-corrects only by what can never make one
/// indefinite.
inline constexpr CycleTuning batch_cycle{
    .deep_smoothing_range = 40, .over_correction = 1.25F, .support_stiffening = 0.5F};

}  // namespace voxfit::fem
