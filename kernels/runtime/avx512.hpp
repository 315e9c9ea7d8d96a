// Moves between whole AVX-512 registers and their parts. g++ makes each of these from several
// general shuffles.
//
// Only code that is compiled for AVX-512 has packs of 64 bytes, and `flatten` inlines these there.
#pragma once

#include <immintrin.h>

#include "kernels/runtime/portable.hpp"

#define VOXFIT_AVX512 [[gnu::target("avx512f,avx512vl,avx512dq")]] inline

namespace voxfit::kernels::avx512 {

/// g++ 12 warns of its own header where an instruction has no mask.
inline constexpr __mmask8 all = 0xFF;

// NOLINTBEGIN(portability-simd-intrinsics)

VOXFIT_AVX512 void join(Pack<float, 16>& pack, const float* low, const float* high) {
  pack = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(low)), _mm256_loadu_ps(high), 1);
}

VOXFIT_AVX512 void join(Pack<float, 16>& pack, const float* a, const float* b, const float* c,
                        const float* d) {
  pack = _mm512_insertf32x4(_mm512_castps128_ps512(_mm_load_ps(a)), _mm_load_ps(b), 1);
  pack = _mm512_insertf32x4(pack, _mm_load_ps(c), 2);
  pack = _mm512_insertf32x4(pack, _mm_load_ps(d), 3);
}

template <Index First>
VOXFIT_AVX512 void extract(Pack<float, 4>& part, const Pack<float, 16>& pack) {
  part = First == 0 ? __builtin_shufflevector(pack, pack, 0, 1, 2, 3)
                    : _mm512_maskz_extractf32x4_ps(all, pack, First / 4);
}

template <Index First>
VOXFIT_AVX512 void extract(Pack<float, 8>& part, const Pack<float, 16>& pack) {
  part = _mm512_extractf32x8_ps(pack, First / 8);
}

VOXFIT_AVX512 void widen(Pack<double, 8>& wide, const Pack<float, 8>& pack) {
  wide = _mm512_maskz_cvtps_pd(all, pack);
}

// NOLINTEND(portability-simd-intrinsics)

}  // namespace voxfit::kernels::avx512
