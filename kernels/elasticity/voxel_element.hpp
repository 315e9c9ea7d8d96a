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

/// The stiffness between transformed displacements and transformed forces.
template <class V, class T>
VOXFIT_INLINE Corners<V> monomial_forces(const Corners<V>& u, const V& lambda, const V& mu,
                                         const VoxelShape<T>& shape) {
  Corners<V> forces;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) forces[k] = {empty_sum<V>(), empty_sum<V>(), empty_sum<V>()};
  VOXFIT_UNROLL
  for (Index monomial = 0; monomial < 7; ++monomial) {
    const Tensor<V> gradient = gradient_term(u, monomial, shape);
    const V shear = mu * shape.weight_of(monomial);
    const V pressure = lambda * shape.weight_of(monomial) * trace(gradient);
    VOXFIT_UNROLL
    for (Index d = 0; d < 3; ++d) {
      if ((monomial & bit(d)) != 0) continue;
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) {
        V& force = forces[monomial | bit(d)][c];
        if (c == d) {
          force += ((shear + shear) * gradient[c][c] + pressure) * shape.gradient[d];
        } else if ((monomial & bit(c)) == 0) {
          force += shear * (gradient[c][d] + gradient[d][c]) * shape.gradient[d];
        } else {
          // du_d / dx_c has no such term, and this factor serves several.
          force += shear * (shape.gradient[d] * shape.gradient[d]) * u[monomial | bit(d)][c];
        }
      }
    }
  }
  return forces;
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
