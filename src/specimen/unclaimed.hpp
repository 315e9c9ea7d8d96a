// Voxels that no material claims, and that do not look like background.
#pragma once

#include "src/case/case.hpp"

namespace voxfit {

/// What a voxel without a material looks like.
enum class Leftover : std::uint8_t { background, odd_grey, odd_label, not_a_number };

/// Background is what lies below all ranges of greys, a label of 0 or less, the pores between two
/// phases, and what the case lists as such.
Leftover leftover_of(const Case& spec, double grey, double label);

struct Unclaimed {
  Index greys = 0;
  Index labels = 0;
  Index holes = 0;  ///< of NaN, within the solid
  Range grey_range{HUGE_VAL, -HUGE_VAL};
  Range label_range{HUGE_VAL, -HUGE_VAL};
  Index at_lowest_label = 0;
  Triple<Index> label_indices{};  ///< summed
  bool has_background = false;

  Index voxels() const { return greys + labels + holes; }
  void add(Leftover kind, double grey, double label, const Triple<Index>& voxel);
  void add(const Unclaimed& more);
  /// A file of labels often marks neighbouring bones too. Forgets the labels if their centre lies
  /// outside the solid's box, whose cells are `coarsen` voxels long.
  void forget_neighbours(const std::array<fem::Cell, 2>& box, Index coarsen);
  /// In an image without any other, the lowest label is the background, unless it lies among the
  /// materials' own. Call it when all voxels have been added.
  void find_background(const std::vector<MaterialSpec>& materials);
};

}  // namespace voxfit
