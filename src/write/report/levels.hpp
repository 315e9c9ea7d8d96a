// Values as bytes, for the colours of a picture.
#pragma once

#include "fem/ranks/communicator.hpp"

namespace voxfit::report {

struct Levels {
  float low, high;
  /// From 0 at `low` to 255 at `high`. NaN has 0.
  std::vector<std::uint8_t> bytes;
};

/// Of the values of all ranks, one after the other. The share `clipped` of the finite ones lies
/// beyond either end, as judged by a sample.
Levels levels_of(std::span<const float> values, double clipped, const fem::Communicator& comm = {});

}  // namespace voxfit::report
