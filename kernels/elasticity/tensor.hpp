// Stiffness tensors as symmetric 6 x 6 matrices. Stresses and strains are in Voigt's order xx, yy,
// zz, yz, xz, xy, and shear strains are the engineering ones.
#pragma once

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

inline constexpr Index isotropic_entries = 2;  ///< lambda and mu
inline constexpr Index orthotropic_entries = 9;
inline constexpr Index tensor_entries = 21;

/// Those that an orthotropic material has in its own axes come first.
template <class V>
using TensorEntries = std::array<V, tensor_entries>;

VOXFIT_INLINE constexpr Index voigt(Index c, Index d) { return c == d ? c : 6 - c - d; }

/// Where row i and column j stand among the entries.
VOXFIT_INLINE constexpr Index tensor_entry(Index i, Index j) {
  const Index low = i < j ? i : j;
  const Index high = i + j - low;
  if (low == high) return low;
  return high < 3 ? 5 + low + high : 6 + high * (high - 1) / 2 + low;
}

using Matrix3 = Triple<Triple<double>>;
using Matrix6 = std::array<std::array<double, 6>, 6>;

/// Takes a strain to the frame whose directions are the rows of `axes`.
VOXFIT_INLINE Matrix6 strain_rotation(const Matrix3& axes) {
  Matrix6 rotation{};
  for (Index a = 0; a < 3; ++a) {
    for (Index b = 0; b < 3; ++b) {
      for (Index k = 0; k < 9; ++k) {
        const Index c = k / 3;
        const Index d = k % 3;
        rotation[voigt(a, b)][voigt(c, d)] += axes[a][c] * axes[b][d] * (c == d ? 1 : 0.5);
      }
    }
  }
  return rotation;
}

/// A stiffness that is given along the rows of `axes`, in the frame that those are given in.
VOXFIT_INLINE TensorEntries<double> turned(const TensorEntries<double>& own, const Matrix3& axes) {
  const Matrix6 rotation = strain_rotation(axes);
  TensorEntries<double> entries{};
  for (Index j = 0; j < 6; ++j) {
    for (Index a = 0; a < 6; ++a) {
      double stress = 0;
      for (Index b = 0; b < 6; ++b) stress += own[tensor_entry(a, b)] * rotation[b][j];
      for (Index i = 0; i <= j; ++i) entries[tensor_entry(i, j)] += rotation[a][i] * stress;
    }
  }
  return entries;
}

}  // namespace voxfit::kernels
