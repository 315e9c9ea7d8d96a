// The choices of a multigrid cycle, for a single solve and for a batch of candidates.
#pragma once

#include "fem/mechanics/element.hpp"
#include "fem/solvers/multigrid/chebyshev.hpp"
#include "fem/solvers/multigrid/thin_parts.hpp"

namespace voxfit::fem {

/// How a level is smoothed around its coarse correction. Single gains are in units of 1 over the
/// level's highest eigenvalue.
struct Smoothing {
  Smoother before;
  double beside = 0;  ///< the gain of a step from the residual that is restricted
  Smoother after = {};
  double last = 0;  ///< and of one from what the Krylov steps leave
  Smoother thin_before = {}, thin_after = {};
};

/// For levels 0 to 3 and all deeper ones. From level 2 on most cells are partly void, which makes
/// their basis poor, and smoothing is cheap. So they get more of it.
using CycleSmoothing = std::array<Smoothing, 5>;

struct SingleCycle {
  /// The fewest products for each digit that a solve gains. But it is not symmetric on level 0,
  /// which conjugate gradients only bear where they need few steps.
  CycleSmoothing light;
  /// For voxels that fill less of level 1, and for materials that differ by more.
  CycleSmoothing sturdy;
  double least_fill, most_contrast;
  /// For solves of hundreds of steps. Also where a lone voxel has a higher eigenvalue,
  /// as one that is nearly incompressible does.
  CycleSmoothing heavy;
  double highest_voxel_eigenvalue;
  /// The light and the sturdy cycle give way to the next once a solve has shown a lower eigenvalue.
  std::array<double, 2> least_eigenvalues;
  /// For levels 0 and 1, like the next.
  std::array<Thinness, 2> thinness;
  /// The share of a lone voxel's eigenvalue that D^-1 K reaches on bones and on random voxels. The
  /// smoothers bear a tenth more.
  std::array<double, 2> voxel_shares;
  /// A coarse level is too stiff in bending, so its corrections fall short. Two steps of conjugate
  /// gradients make up for that, and double the visits of all levels below. To bound its launches,
  /// a GPU takes them only down to this level, and on those that are chained.
  Index last_krylov_level;
  /// A support acts on the coarse levels as a spring of this many times its node's diagonal. A
  /// softer one lets coarse corrections overshoot there, and a stiffer one slows their smoothing.
  float support_stiffening;
  /// The level that gives a solve its first guess. A finer one costs more than it saves.
  Index starting_level;
  /// Levels of at most this many elements run as one launch.
  Index most_chained_elements;

  std::vector<double> eigenvalues(const VoxelEigenvalues& highest) const {
    return {std::max(voxel_shares[0] * highest.alone, highest.in_solid),
            std::max(voxel_shares[1] * highest.alone, highest.in_solid)};
  }
};

inline constexpr SingleCycle single_cycle{
    .light = {{{.before = {1, 10}, .beside = 1.5, .after = {2, 12}, .thin_after = {16, 250}},
               {.before = {1, 10}, .beside = 1.8, .last = 3.6, .thin_before = {5, 90}},
               {.before = {3, 80}, .after = {3, 70}, .last = 2.2},
               {.before = {4, 100}, .after = {4, 100}, .last = 2.2},
               {.before = {2, 50}, .after = {2, 50}, .last = 2.2}}},
    .sturdy =
        {{{.before = {2, 14}, .after = {2, 14}, .thin_before = {10, 150}, .thin_after = {10, 150}},
          {.before = {1, 10}, .beside = 2, .after = {2, 16}, .last = 2.2, .thin_before = {8, 100}},
          {.before = {4, 85}, .after = {4, 85}, .last = 2.2},
          {.before = {4, 85}, .after = {4, 85}, .last = 2.2},
          {.before = {4, 85}, .after = {4, 85}, .last = 2.2}}},
    .least_fill = 2.0 / 3,
    .most_contrast = 30,
    .heavy =
        {{{.before = {3, 25}, .after = {3, 25}, .thin_before = {10, 100}, .thin_after = {10, 100}},
          {.before = {2, 16}, .after = {2, 16}, .thin_before = {10, 100}},
          {.before = {4, 85}, .after = {4, 85}},
          {.before = {4, 85}, .after = {4, 85}},
          {.before = {4, 85}, .after = {4, 85}}}},
    .highest_voxel_eigenvalue = 10.1,
    .least_eigenvalues = {0.08, 0.02},
    .thinness = {{{0.75, 0.015}, {0.57, 0.03}}},
    .voxel_shares = {0.57, 0.63},
    .last_krylov_level = 3,
    .support_stiffening = 12,
    .starting_level = 2,
    .most_chained_elements = 800};

/// A batch's diagonal is the absolute row sums, which are several times the true diagonal.
struct BatchCycle {
  /// What coarse corrections are stretched by. A batch cannot damp one candidate's cycle, so this
  /// is only what can never make one indefinite.
  float over_correction = 1.25F;
  float support_stiffening = 0.5F;

  static Smoother smoother(Index level) { return level < 2 ? Smoother{2, 12} : Smoother{4, 40}; }
};

inline constexpr BatchCycle batch_cycle;

}  // namespace voxfit::fem
