#include "kernels/launch/tuned_rows.hpp"

#include <algorithm>

#include "kernels/runtime/simd.hpp"

namespace voxfit::kernels {
namespace {

/// Two packs at a time, whose sums do not wait for each other. The last overlap those before.
template <class Lanes>
VOXFIT_INLINE void weigh_packs(std::span<const float> weights, const float* in, float* out,
                               Index length) {
  for (Index start = 0; start < length; start += 2 * Lanes::width) {
    const Index first = std::min(start, length - Lanes::width);
    const Index second = std::min(start + Lanes::width, length - Lanes::width);
    std::array<typename Lanes::Value, 2> sums{};
    for (Index k = 0; k < weights.size(); ++k) {
      sums[0] += weights[k] * Lanes::load(in + k * length + first);
      sums[1] += weights[k] * Lanes::load(in + k * length + second);
    }
    Lanes::store(out + first, sums[0]);
    Lanes::store(out + second, sums[1]);
  }
}

[[gnu::target("avx2")]] void weigh_on_avx2(std::span<const float> weights, const float* in,
                                           float* out, Index length) {
  weigh_packs<Simd<float, 8>>(weights, in, out, length);
}

[[gnu::target("avx512f")]] void weigh_on_avx512(std::span<const float> weights, const float* in,
                                                float* out, Index length) {
  weigh_packs<Simd<float, 16>>(weights, in, out, length);
}

}  // namespace

void weigh_rows(std::span<const float> weights, const float* in, float* out, Index length) {
  if (length >= 16 && __builtin_cpu_supports("avx512f"))
    return weigh_on_avx512(weights, in, out, length);
  if (length >= 8 && __builtin_cpu_supports("avx2")) return weigh_on_avx2(weights, in, out, length);
  if (length >= 4) return weigh_packs<Simd<float, 4>>(weights, in, out, length);
  weigh_packs<Scalar<float>>(weights, in, out, length);
}

}  // namespace voxfit::kernels
