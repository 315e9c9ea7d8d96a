// Signs that measured positions have another unit, or other axes, than their case says.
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

}  // namespace voxfit
