// Yardsticks for the other kernels: arithmetic alone, and an objective that costs next to nothing.
#pragma once

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

struct MultiplyAdds {
  using Real = float;
  /// Enough independent chains to hide the latency, and few enough for 16 registers.
  static constexpr Index chains = 12;
  static constexpr Index steps = 2000;
  static constexpr Index operations = 2 * chains * steps;
  float* values;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const auto factor = Lanes::load(values + i) + 0.5F;
    std::array<typename Lanes::Value, chains> sums;
    VOXFIT_UNROLL
    for (Index k = 0; k < chains; ++k) sums[k] = factor + static_cast<float>(k);
    for (Index step = 0; step < steps; ++step) {
      VOXFIT_UNROLL
      for (Index k = 0; k < chains; ++k) sums[k] = sums[k] * factor + factor;
    }
    VOXFIT_UNROLL
    for (Index k = 1; k < chains; ++k) sums[0] += sums[k];
    // Every chain ends at 1, so a zero stays zero.
    Lanes::store(values + i, sums[0] - static_cast<float>(chains));
  }
};

/// The sum of the squared genes, each mapped to [-100, 100].
struct Sphere {
  Index gene_count;
  Index stride;
  const double* genes;
  double* fitness;

  VOXFIT_INLINE void operator()(Index i) const {
    double sum = 0;
    for (Index j = 0; j < gene_count; ++j) {
      const double x = 200 * (genes[j * stride + i] - 0.5);
      sum += x * x;
    }
    fitness[i] = sum;
  }
};

}  // namespace voxfit::kernels
