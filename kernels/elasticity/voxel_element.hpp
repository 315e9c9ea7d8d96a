// The trilinear hexahedron of one isotropic material on a box voxel.
//
// Corner k has x in bit 0, y in bit 1 and z in bit 2. A Walsh-Hadamard transform turns the corner
// values into the coefficients of 1, x, y, xy, z, xz, yz and xyz. Those are orthogonal on the
// voxel, so each monomial of the strain meets Hooke's law alone and the stiffness is sparse.
#pragma once

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// A vector at each corner (or for each monomial) of an element.
template <class V>
using Corners = std::array<Triple<V>, 8>;

template <class V>
using Tensor = std::array<Triple<V>, 3>;

VOXFIT_INLINE constexpr Index bit(Index axis) { return Index{1} << axis; }

template <class T>
struct VoxelShape {
  Triple<T> gradient;  ///< 1 / (4 h): from a transformed value to a derivative
  Triple<T> weight;    ///< the integral of a squared monomial of degree 0, 1 and 2

  static VoxelShape of(const Triple<double>& spacing) {
    const double volume = spacing[0] * spacing[1] * spacing[2];
    const auto real = [](double value) { return static_cast<T>(value); };
    return {{real(0.25 / spacing[0]), real(0.25 / spacing[1]), real(0.25 / spacing[2])},
            {real(volume), real(volume / 3), real(volume / 9)}};
  }

  /// Gives the stiffness of the unit cube, with factors that a compiler can drop.
  VOXFIT_INLINE static VoxelShape of_unit_cube() {
    return {{1, 1, 1}, {T{1} / 16, T{1} / 48, T{1} / 144}};
  }
  VOXFIT_INLINE bool is_unit_cube() const {
    return gradient[0] == T{0.25} && gradient[1] == T{0.25} && gradient[2] == T{0.25};
  }

  VOXFIT_INLINE T weight_of(Index monomial) const {
    return weight[(monomial & 1) + (monomial >> 1 & 1) + (monomial >> 2)];
  }
};

template <bool Transposed, class V>
VOXFIT_INLINE void butterfly(V& first, V& second) {
  const V low = first;
  const V high = second;
  first = Transposed ? low - high : high + low;
  second = Transposed ? high + low : high - low;
}

/// Of the values at a voxel's corners, or at those of one face.
template <bool Transposed, class V, Index Components, Index Count>
VOXFIT_INLINE void walsh_hadamard(std::array<std::array<V, Components>, Count>& u) {
  VOXFIT_UNROLL
  for (Index c = 0; c < Components; ++c) {
    VOXFIT_UNROLL
    for (Index axis = 0; axis < 3; ++axis) {
      VOXFIT_UNROLL
      for (Index k = 0; k < Count; ++k) {
        if ((k & bit(axis)) == 0 && bit(axis) < Count)
          butterfly<Transposed>(u[k][c], u[k | bit(axis)][c]);
      }
    }
  }
}

/// The coefficient of `monomial` in du_c / dx_d.
template <class V, class T>
VOXFIT_INLINE Tensor<V> gradient_term(const Corners<V>& modes, Index monomial,
                                      const VoxelShape<T>& shape) {
  Tensor<V> gradient;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    VOXFIT_UNROLL
    for (Index d = 0; d < 3; ++d) {
      gradient[c][d] = (monomial & bit(d)) != 0 ? empty_sum<V>()
                                                : modes[monomial | bit(d)][c] * shape.gradient[d];
    }
  }
  return gradient;
}

template <class V>
VOXFIT_INLINE V trace(const Tensor<V>& tensor) {
  return tensor[0][0] + tensor[1][1] + tensor[2][2];
}

/// An isotropic voxel is its own mirror image along each axis, so it couples only displacements
/// that the mirrors treat alike. A `parity` has a bit for each mirror that reverses them, and
/// a[c] is the coefficient of monomial parity ^ bit(c) in component c. Returns their forces.
template <class V, class T>
VOXFIT_INLINE Triple<V> parity_forces(const Triple<V>& a, Index parity, const V& lambda,
                                      const V& mu, const VoxelShape<T>& shape) {
  const Triple<T>& g = shape.gradient;
  const auto stretches = [&](Index c) { return (parity & bit(c)) == 0; };
  V dilation = empty_sum<V>();
  T sheared = 0;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    if (stretches(c)) dilation += a[c] * g[c];
    sheared += stretches(c) ? 0 : g[c] * g[c];
  }
  Triple<V> forces{empty_sum<V>(), empty_sum<V>(), empty_sum<V>()};
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    const Index d = (c + 1) % 3;
    if (stretches(c)) {
      const T weight = shape.weight_of(parity);
      forces[c] =
          mu * (weight * (2 * g[c] * g[c] + sheared)) * a[c] + lambda * weight * dilation * g[c];
    } else if (!stretches(d)) {
      const V stress = mu * shape.weight_of(parity ^ bit(c) ^ bit(d)) * (a[c] * g[d] + a[d] * g[c]);
      forces[c] += stress * g[d];
      forces[d] += stress * g[c];
    }
  }
  return forces;
}

/// Replaces the transformed displacements of one parity by their forces.
template <class V, class T>
VOXFIT_INLINE void to_forces(Corners<V>& modes, Index parity, const V& lambda, const V& mu,
                             const VoxelShape<T>& shape) {
  const Triple<V> forces =
      parity_forces<V>({modes[parity ^ 1][0], modes[parity ^ 2][1], modes[parity ^ 4][2]}, parity,
                       lambda, mu, shape);
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) modes[parity ^ bit(c)][c] = forces[c];
}

/// The stiffness between transformed displacements and transformed forces.
template <class V, class T>
VOXFIT_INLINE Corners<V> monomial_forces(Corners<V> modes, const V& lambda, const V& mu,
                                         const VoxelShape<T>& shape) {
  VOXFIT_UNROLL
  for (Index parity = 0; parity < 8; ++parity) to_forces(modes, parity, lambda, mu, shape);
  return modes;
}

/// The corner forces that hold the corner displacements `u`.
template <class V, class T>
VOXFIT_INLINE Corners<V> voxel_forces(Corners<V> u, const V& lambda, const V& mu,
                                      const VoxelShape<T>& shape) {
  walsh_hadamard<false>(u);
  Corners<V> forces = monomial_forces(u, lambda, mu, shape);
  walsh_hadamard<true>(forces);
  return forces;
}

/// The stiffness's diagonal, which is the same at every corner.
template <class V, class T>
VOXFIT_INLINE Triple<V> voxel_diagonal(const V& lambda, const V& mu, const VoxelShape<T>& shape) {
  Triple<T> slope;  // the integral of a shape function's squared derivative
  VOXFIT_UNROLL
  for (Index d = 0; d < 3; ++d) {
    slope[d] = 16 * shape.weight[2] * shape.gradient[d] * shape.gradient[d];
  }
  const V shear = mu * (slope[0] + slope[1] + slope[2]);
  return {shear + (lambda + mu) * slope[0], shear + (lambda + mu) * slope[1],
          shear + (lambda + mu) * slope[2]};
}

}  // namespace voxfit::kernels
