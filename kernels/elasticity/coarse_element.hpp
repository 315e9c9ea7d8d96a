// Integrals of a weight against the products of two trilinear shape functions, and a coarse element
// in those terms. The springs of multigrid are stored so, and the elements of a batch.
//
// There are 27 such moments. Along each axis the products are (1 - x)^2, x (1 - x) and x^2. None is
// negative, which keeps single precision accurate without the centre that cell_element.hpp needs.
#pragma once

#include "kernels/elasticity/voxel_element.hpp"

namespace voxfit::kernels {

inline constexpr Index moment_count = 27;

template <class V>
using Moments = std::array<V, moment_count>;

VOXFIT_INLINE constexpr Index moment_stride(Index axis) {
  return axis == 0 ? 1 : axis == 1 ? 3 : 9;
}

/// The moment against the shape functions of corners j and k. It also numbers the 3 x 3 x 3 points
/// of a coarse element: this one is corner k of child j.
VOXFIT_INLINE constexpr Index moment_of(Index j, Index k) {
  return (j & 1) + (k & 1) + 3 * ((j >> 1 & 1) + (k >> 1 & 1)) + 9 * ((j >> 2) + (k >> 2));
}

/// The integral of weight(x) field(x) against each corner's shape function.
template <class V>
VOXFIT_INLINE std::array<V, 8> weigh(const Moments<V>& weight, const std::array<V, 8>& field) {
  std::array<V, 8> sums;
  VOXFIT_UNROLL
  for (Index j = 0; j < 8; ++j) {
    sums[j] = weight[moment_of(j, 0)] * field[0];
    VOXFIT_UNROLL
    for (Index k = 1; k < 8; ++k) sums[j] += weight[moment_of(j, k)] * field[k];
  }
  return sums;
}

/// du_c / dx_d at corner k.
template <class V, class T>
VOXFIT_INLINE V corner_slope(const Corners<V>& u, Index c, Index d, Index k,
                             const Triple<T>& inverse_size) {
  return (u[k | bit(d)][c] - u[k & ~bit(d)][c]) * inverse_size[d];
}

/// The transpose of `corner_slope`.
template <class V, class T>
VOXFIT_INLINE void add_traction(Corners<V>& forces, Index c, Index d,
                                const std::array<V, 8>& stress, const Triple<T>& inverse_size) {
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) {
    if ((k & bit(d)) != 0) continue;
    const V edge = stress[k] + stress[k | bit(d)];
    forces[k][c] -= edge * inverse_size[d];
    forces[k | bit(d)][c] += edge * inverse_size[d];
  }
}

template <class V, class T>
VOXFIT_INLINE Corners<V> coarse_forces(const Corners<V>& u, const Moments<V>& lambda,
                                       const Moments<V>& mu, const Triple<T>& inverse_size) {
  Corners<V> forces;
  std::array<V, 8> strain;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) {
    forces[k] = {empty_sum<V>(), empty_sum<V>(), empty_sum<V>()};
    strain[k] = corner_slope(u, 0, 0, k, inverse_size) + corner_slope(u, 1, 1, k, inverse_size) +
                corner_slope(u, 2, 2, k, inverse_size);
  }
  const std::array<V, 8> pressure = weigh(lambda, strain);
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    VOXFIT_UNROLL
    for (Index d = 0; d < 3; ++d) {
      if (d < c) continue;
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) {
        strain[k] = corner_slope(u, c, d, k, inverse_size) + corner_slope(u, d, c, k, inverse_size);
      }
      std::array<V, 8> stress = weigh(mu, strain);
      if (c == d) {
        VOXFIT_UNROLL
        for (Index k = 0; k < 8; ++k) stress[k] += pressure[k];
      } else {
        add_traction(forces, d, c, stress, inverse_size);
      }
      add_traction(forces, c, d, stress, inverse_size);
    }
  }
  return forces;
}

/// The integral of weight(x) times the squared derivative along d of corner k's shape function.
template <class V, class T>
VOXFIT_INLINE V squared_slope(const Moments<V>& weight, Index k, Index d,
                              const Triple<T>& inverse_size) {
  const Index low = k & ~bit(d);
  const Index high = k | bit(d);
  const V mixed = weight[moment_of(low, high)];
  return (weight[moment_of(low, low)] + mixed + mixed + weight[moment_of(high, high)]) *
         (inverse_size[d] * inverse_size[d]);
}

template <class V, class T>
VOXFIT_INLINE Triple<V> coarse_diagonal(const Moments<V>& lambda, const Moments<V>& mu, Index k,
                                        const Triple<T>& inverse_size) {
  const Triple<V> shear{squared_slope(mu, k, 0, inverse_size),
                        squared_slope(mu, k, 1, inverse_size),
                        squared_slope(mu, k, 2, inverse_size)};
  Triple<V> diagonal;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    diagonal[c] =
        shear[0] + shear[1] + shear[2] + shear[c] + squared_slope(lambda, k, c, inverse_size);
  }
  return diagonal;
}

/// Turns a child's moments into its share of its parent's.
template <class V>
VOXFIT_INLINE void lift(Moments<V>& moments, Index octant) {
  VOXFIT_UNROLL
  for (Index axis = 0; axis < 3; ++axis) {
    const Index stride = moment_stride(axis);
    const bool upper = (octant & bit(axis)) != 0;
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      if (m / stride % 3 != 0) continue;
      const V outer = upper ? moments[m + 2 * stride] : moments[m];
      const V inner = 0.25F * (upper ? moments[m] : moments[m + 2 * stride]);
      const V mixed = moments[m + stride];
      moments[m] = upper ? inner : outer + mixed + inner;
      moments[m + stride] = 0.5F * mixed + inner;
      moments[m + 2 * stride] = upper ? outer + mixed + inner : inner;
    }
  }
}

}  // namespace voxfit::kernels
