// From fields to a reduced basis, and back.
#pragma once

#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

/// The elements of one material, a field v, and the basis vectors b that it is projected on.
struct Projection {
  using Real = double;
  const NodeRef* edges;  ///< blocked: the first node of each edge along x
  VoxelShape<double> shape;
  Index first;  ///< a multiple of the block size
  Index count;  ///< elements past it are padding
  const Node<float>* v;
  const Node<float>* const* basis;
  Index basis_size;

  template <class Lanes>
  VOXFIT_INLINE auto corner(const Node<float>* nodes, Index i, Index k) const {
    return Lanes::gather(nodes + k % 2, edges + blocked(first + i, k / 2, 4));
  }

  /// 1, and 0 for padding.
  template <class Lanes>
  VOXFIT_INLINE auto is_real(Index i) const {
    std::array<double, Lanes::width> real{};
    for (Index lane = 0; lane < Lanes::width; ++lane) real[lane] = i + lane < count ? 1 : 0;
    return Lanes::load(real.data());
  }
};

/// Sums v'A b and v'B b, where the stiffness is lambda A + mu B. A column is a group of basis
/// vectors, which share the element's forces A v and B v.
struct ProjectStiffness : Projection {
  static constexpr Index group = 8;
  static constexpr Index sums = isotropic_entries * group;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index column) const {
    using V = typename Lanes::Value;
    Corners<V> own;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) own[k] = corner<Lanes>(v, i, k);
    const auto by_lambda = voxel_forces(own, is_real<Lanes>(i), V{}, shape);
    const auto by_mu = voxel_forces(own, V{}, is_real<Lanes>(i), shape);

    std::array<V, sums> energies{};
    for (Index b = 0; b < group && column * group + b < basis_size; ++b) {
      std::array<Triple<V>, 2> parts{};
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) {
        const Triple<V> other = corner<Lanes>(basis[column * group + b], i, k);
        VOXFIT_UNROLL
        for (Index c = 0; c < 3; ++c) {
          parts[0][c] += by_lambda[k][c] * other[c];
          parts[1][c] += by_mu[k][c] * other[c];
        }
      }
      energies[2 * b] = parts[0][0] + parts[0][1] + parts[0][2];
      energies[2 * b + 1] = parts[1][0] + parts[1][1] + parts[1][2];
    }
    return energies;
  }
};

/// The same for each entry of any tensor. A column is one basis vector.
struct ProjectTensor : Projection {
  static constexpr Index sums = tensor_entries;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index column) const {
    using V = typename Lanes::Value;
    Corners<V> own;
    Corners<V> other;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      own[k] = corner<Lanes>(v, i, k);
      other[k] = corner<Lanes>(basis[column], i, k);
    }
    walsh_hadamard<false>(own);
    walsh_hadamard<false>(other);
    TensorEntries<V> products = strain_products(own, other, shape);
    const V real = is_real<Lanes>(i);
    VOXFIT_UNROLL
    for (Index t = 0; t < sums; ++t) products[t] *= real;
    return products;
  }
};

/// result = keep * result + the combination of the basis with `coordinates`
struct CombineBasis {
  using Real = double;
  const Node<float>* const* basis;
  const double* coordinates;
  Index count;
  bool keep;
  double* result;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    typename Lanes::Value sum{};
    if (keep) sum = Lanes::load(result + i);
    for (Index j = 0; j < count; ++j) {
      sum += coordinates[j] * Lanes::load(reinterpret_cast<const float*>(basis[j]) + i);
    }
    Lanes::store(result + i, sum);
  }
};

}  // namespace voxfit::kernels
