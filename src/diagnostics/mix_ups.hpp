// Signs that a measurement has another unit, or other axes, than its case says.
#pragma once

#include "src/experiment/placement.hpp"

namespace voxfit {

struct MixUp {
  std::string text;  ///< empty where nothing is suspected
  bool certain = false;
};

/// Tries every unit and order of the axes, for one that places the points far better.
MixUp find_misplacement(const MeasuredSpec& spec, const Table& table, const fem::Mesh& mesh,
                        const Frame& frame);

/// Compares the points' mean strain with what the boundaries impose. Empty where it is plausible.
std::string doubt_strain(const LoadSpec& load, const std::vector<fem::Boundary>& boundaries,
                         const Cloud& cloud, const fem::Mesh& mesh);

}  // namespace voxfit
