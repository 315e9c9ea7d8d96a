// The voxel of voxel_element.hpp with any stiffness tensor. Each monomial of the strain still meets
// Hooke's law alone.
#pragma once

#include "kernels/elasticity/tensor.hpp"
#include "kernels/elasticity/voxel_element.hpp"

namespace voxfit::kernels {

/// Whether a component of the strain has this monomial. A derivative lacks those of its own axis.
VOXFIT_INLINE constexpr bool has_term(Index monomial, Index component) {
  const Index axes = component < 3 ? bit(component) : 7 - bit(component - 3);
  return (monomial & axes) != axes;
}

template <class V, class T>
VOXFIT_INLINE std::array<V, 6> strain_term(const Corners<V>& modes, Index monomial,
                                           const VoxelShape<T>& shape) {
  const Tensor<V> gradient = gradient_term(modes, monomial, shape);
  return {gradient[0][0],
          gradient[1][1],
          gradient[2][2],
          gradient[1][2] + gradient[2][1],
          gradient[0][2] + gradient[2][0],
          gradient[0][1] + gradient[1][0]};
}

/// The stiffness between transformed displacements and transformed forces.
template <class V, class T>
VOXFIT_INLINE Corners<V> monomial_forces(const Corners<V>& u, const TensorEntries<V>& tensor,
                                         const VoxelShape<T>& shape) {
  Corners<V> forces;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) forces[k] = {empty_sum<V>(), empty_sum<V>(), empty_sum<V>()};
  VOXFIT_UNROLL
  for (Index monomial = 0; monomial < 7; ++monomial) {
    const std::array<V, 6> strain = strain_term(u, monomial, shape);
    std::array<V, 6> stress;
    VOXFIT_UNROLL
    for (Index i = 0; i < 6; ++i) {
      stress[i] = empty_sum<V>();
      VOXFIT_UNROLL
      for (Index j = 0; j < 6; ++j) {
        if (has_term(monomial, j)) stress[i] += tensor[tensor_entry(i, j)] * strain[j];
      }
    }
    VOXFIT_UNROLL
    for (Index k = 0; k < 9; ++k) {
      const Index d = k / 3;
      if ((monomial & bit(d)) != 0) continue;
      forces[monomial | bit(d)][k % 3] +=
          stress[voigt(k % 3, d)] * (shape.weight_of(monomial) * shape.gradient[d]);
    }
  }
  return forces;
}

template <class V, class T>
VOXFIT_INLINE Corners<V> voxel_forces(Corners<V> u, const TensorEntries<V>& tensor,
                                      const VoxelShape<T>& shape) {
  walsh_hadamard<false>(u);
  Corners<V> forces = monomial_forces(u, tensor, shape);
  walsh_hadamard<true>(forces);
  return forces;
}

/// The mean of the stiffness's diagonal over the corners.
template <class V, class T>
VOXFIT_INLINE Triple<V> voxel_diagonal(const TensorEntries<V>& tensor, const VoxelShape<T>& shape) {
  Triple<V> diagonal{};
  VOXFIT_UNROLL
  for (Index k = 0; k < 9; ++k) {
    const Index d = k / 3;
    diagonal[k % 3] +=
        tensor[voigt(k % 3, d)] * (16 * shape.weight[2] * shape.gradient[d] * shape.gradient[d]);
  }
  return diagonal;
}

/// What each entry of a tensor is multiplied by in the mutual energy of two transformed fields.
template <class V, class T>
VOXFIT_INLINE TensorEntries<V> strain_products(const Corners<V>& u, const Corners<V>& v,
                                               const VoxelShape<T>& shape) {
  TensorEntries<V> products{};
  VOXFIT_UNROLL
  for (Index monomial = 0; monomial < 7; ++monomial) {
    const std::array<V, 6> first = strain_term(u, monomial, shape);
    const std::array<V, 6> second = strain_term(v, monomial, shape);
    VOXFIT_UNROLL
    for (Index i = 0; i < 6; ++i) {
      const V weighted = first[i] * shape.weight_of(monomial);
      VOXFIT_UNROLL
      for (Index j = 0; j < 6; ++j) {
        if (has_term(monomial, i) && has_term(monomial, j))
          products[tensor_entry(i, j)] += weighted * second[j];
      }
    }
  }
  return products;
}

}  // namespace voxfit::kernels
