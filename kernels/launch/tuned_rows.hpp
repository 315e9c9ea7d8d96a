// Weighted sums of rows on the host, which are most of the work of filtering a scan.
#pragma once

#include <cstddef>
#include <span>

namespace voxfit::kernels {

/// out = the sum of weights[k] times row k of `in`. It rounds alike on every processor.
void weigh_rows(std::span<const float> weights, const float* in, float* out, std::size_t length);

}  // namespace voxfit::kernels
