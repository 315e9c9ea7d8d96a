#include "kernels/launch/tuned_rows.hpp"

#include <algorithm>

#include "kernels/runtime/simd.hpp"

namespace voxfit::kernels {
namespace {

/// Several packs at a time, whose sums do not wait for each other. The last overlap those before.
template <class Lanes, Index Packs>
VOXFIT_INLINE void weigh_packs(std::span<const Taps> rows, const float* in, float* out,
                               Index length) {
  for (Index start = 0; start < length; start += Packs * Lanes::width) {
    std::array<Index, Packs> places;
    for (Index p = 0; p < Packs; ++p)
      places[p] = std::min(start + p * Lanes::width, length - Lanes::width);
    for (Index r = 0; r < rows.size(); ++r) {
      std::array<typename Lanes::Value, Packs> sums{};
      const float* row = in + rows[r].first * length;
      for (const float weight : rows[r].weights) {
        for (Index p = 0; p < Packs; ++p) sums[p] += weight * Lanes::load(row + places[p]);
        row += length;
      }
      for (Index p = 0; p < Packs; ++p) Lanes::store(out + r * length + places[p], sums[p]);
    }
  }
}

template <class Lanes>
VOXFIT_INLINE void weigh_packs(std::span<const Taps> rows, const float* in, float* out,
                               Index length) {
  const Index packs = (length + Lanes::width - 1) / Lanes::width;
  if (packs % 3 == 0) return weigh_packs<Lanes, 3>(rows, in, out, length);
  weigh_packs<Lanes, 4>(rows, in, out, length);
}

[[gnu::target("avx2")]] void weigh_on_avx2(std::span<const Taps> rows, const float* in, float* out,
                                           Index length) {
  weigh_packs<Simd<float, 8>>(rows, in, out, length);
}

[[gnu::target("avx512f")]] void weigh_on_avx512(std::span<const Taps> rows, const float* in,
                                                float* out, Index length) {
  weigh_packs<Simd<float, 16>>(rows, in, out, length);
}

}  // namespace

void weigh_rows(std::span<const Taps> rows, const float* in, float* out, Index length) {
  if (length >= 16 && __builtin_cpu_supports("avx512f"))
    return weigh_on_avx512(rows, in, out, length);
  if (length >= 8 && __builtin_cpu_supports("avx2")) return weigh_on_avx2(rows, in, out, length);
  if (length >= 4) return weigh_packs<Simd<float, 4>>(rows, in, out, length);
  weigh_packs<Scalar<float>>(rows, in, out, length);
}

}  // namespace voxfit::kernels
