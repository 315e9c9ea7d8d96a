// The work that the stresses of one field do on the strains of another, voxel by voxel.
#pragma once

#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

/// stress(a) : b, where the strains that involve an axis of `released` take whatever values leave
/// their stresses zero.
template <class V>
VOXFIT_INLINE V released_density(V lambda, const V& mu, const Tensor<V>& a, const Tensor<V>& b,
                                 Index released) {
  std::array<V, 2> traces{};
  V products{};
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    if ((released & bit(c)) != 0) {
      lambda *= 2 * mu / (lambda + 2 * mu);
      continue;
    }
    traces[0] += a[c][c];
    traces[1] += b[c][c];
    products += 2 * a[c][c] * b[c][c];
    const Index d = (c + 1) % 3;
    if ((released & bit(d)) == 0) products += (a[c][d] + a[d][c]) * (b[c][d] + b[d][c]);
  }
  return lambda * traces[0] * traces[1] + mu * products;
}

/// Writes v' K_e u of each voxel. Sums the part of that which is only there because trilinear
/// elements cannot curve, as the materials' lambda and mu have it.
struct MutualEnergy {
  using Real = double;
  static constexpr Index sums = 1;
  const NodeRef* edges;  ///< blocked: the first node of each edge along x
  const MaterialId* material;
  const Node<double>* lame;
  TensorTable<double> tensors;
  VoxelShape<double> shape;
  const Node<double>* u;
  const Node<double>* v;
  float* energies;

  template <class Lanes>
  VOXFIT_INLINE auto modes_of(const Node<double>* field, Index element) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k)
      values[k] = Lanes::gather(field + k % 2, edges + blocked(element, k / 2, 4));
    walsh_hadamard<false>(values);
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index element, Index /*column*/) const {
    const auto constants = Lanes::gather(lame, material + element);
    const auto first = modes_of<Lanes>(u, element);
    const auto second = modes_of<Lanes>(v, element);
    typename Lanes::Value whole{};
    typename Lanes::Value free{};
    VOXFIT_UNROLL
    for (Index monomial = 0; monomial < 7; ++monomial) {
      const auto a = gradient_term(first, monomial, shape);
      const auto b = gradient_term(second, monomial, shape);
      const double weight = shape.weight_of(monomial);
      whole += weight * released_density(constants[0], constants[1], a, b, 0);
      free += weight * released_density(constants[0], constants[1], a, b, monomial);
    }
    const auto locked = whole - free;
    if (tensors.entries != nullptr) {
      const auto tensor = tensors.load<Lanes>(material + element, 1);
      const auto products = strain_products(first, second, shape);
      whole = typename Lanes::Value{};
      VOXFIT_UNROLL
      for (Index t = 0; t < tensor_entries; ++t) whole += tensor[t] * products[t];
    }
    Lanes::store(energies + element, whole);
    return std::array{locked};
  }
};

}  // namespace voxfit::kernels
