// Weighted sums of rows on the host, which are most of the work of filtering a scan.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace voxfit::kernels {

/// The weights that one output gives to the inputs from `first` on.
struct Taps {
  std::size_t first = 0;
  std::vector<float> weights = {};
};

/// Each row of `out` is a weighted sum of rows of `in`. All rows have this length. It rounds alike
/// on every processor.
void weigh_rows(std::span<const Taps> rows, const float* in, float* out, std::size_t length);

}  // namespace voxfit::kernels
