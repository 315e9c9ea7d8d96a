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

  VOXFIT_INLINE const NodeRef* edge(Index i, Index k) const {
    return edges + blocked(first + i, 0, 4) + k * block_size;
  }

  template <class Lanes>
  VOXFIT_INLINE auto corner(const Node<float>* nodes, Index i, Index k) const {
    return Lanes::gather(nodes + k % 2, edge(i, k / 2));
  }

  /// The basis is far larger than a cache, and has more vectors than a CPU follows by itself. Edges
  /// 2 and 3 lead into a plane that has not been touched yet.
  template <class Lanes, Index Vectors>
  VOXFIT_INLINE void prefetch(const Node<float>* const* vectors, Index i) const {
    if constexpr (Lanes::width > 1) {
      constexpr Index distance = 4 * block_size;
      const NodeRef* ahead = edge(i + distance < count ? i + distance : i, 0);
      VOXFIT_UNROLL
      for (Index lane = 0; lane < Lanes::width; lane += 2) {
        VOXFIT_UNROLL
        for (Index n = 0; n < Vectors; ++n) {
          Lanes::prefetch(&at(vectors[n], ahead[2 * block_size + lane]), 1);
          Lanes::prefetch(&at(vectors[n] + 1, ahead[3 * block_size + lane + 1]), 1);
        }
      }
    }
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
  static constexpr Index group = 16;
  static constexpr Index sums = isotropic_entries * group;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index column) const {
    using V = typename Lanes::Value;
    Corners<V> own;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) own[k] = corner<Lanes>(v, i, k);
    // In the form in which the basis is stored, so that its many vectors need no shuffles.
    using Edges = decltype(Lanes::as_edges(own[0], own[1]));
    std::array<std::array<Edges, 4>, isotropic_entries> forces;
    VOXFIT_UNROLL
    for (Index t = 0; t < isotropic_entries; ++t) {
      const V real = is_real<Lanes>(i);
      const Corners<V> term = voxel_forces(own, t == 0 ? real : V{}, t == 0 ? V{} : real, shape);
      VOXFIT_UNROLL
      for (Index k = 0; k < 4; ++k) forces[t][k] = Lanes::as_edges(term[2 * k], term[2 * k + 1]);
    }

    // A CPU waits for its loads, so two vectors share those of the forces and of the ids.
    constexpr Index together = Lanes::width > 1 ? 2 : 1;
    const Node<float>* const* vectors = basis + column * group;
    const Index size = std::min(+group, basis_size - column * group);
    std::array<V, sums> energies{};
    Index b = 0;
    for (; b + together <= size; b += together)
      write_works<Lanes, together>(forces, vectors + b, i, &energies[2 * b]);
    if constexpr (together > 1) {
      if (b < size) write_works<Lanes, 1>(forces, vectors + b, i, &energies[2 * b]);
    }
    return energies;
  }

  /// Of both terms' forces on each of the vectors.
  template <class Lanes, Index Vectors, class Forces, class V>
  VOXFIT_INLINE void write_works(const Forces& forces, const Node<float>* const* vectors, Index i,
                                 V* works) const {
    constexpr Index ways = 4 / Vectors;
    constexpr Index packs = std::tuple_size_v<typename Forces::value_type::value_type>;
    std::array<std::array<V, ways>, isotropic_entries * Vectors> parts{};
    prefetch<Lanes, Vectors>(vectors, i);
    VOXFIT_UNROLL
    for (Index k = 0; k < 4; ++k) {
      VOXFIT_UNROLL
      for (Index j = 0; j < packs; ++j) {
        VOXFIT_UNROLL
        for (Index n = 0; n < Vectors; ++n) {
          const V other = Lanes::gather_edges(vectors[n], edge(i, k))[j];
          parts[2 * n][j % ways] += forces[0][k][j] * other;
          parts[2 * n + 1][j % ways] += forces[1][k][j] * other;
        }
      }
    }
    VOXFIT_UNROLL
    for (Index t = 0; t < isotropic_entries * Vectors; ++t) {
      works[t] = parts[t][0];
      VOXFIT_UNROLL
      for (Index way = 1; way < ways; ++way) works[t] += parts[t][way];
    }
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

/// Sums f' b for nodal forces f. A column is a group of basis vectors.
struct ProjectForces {
  using Real = double;
  static constexpr Index sums = 4;
  const double* forces;
  const Node<float>* const* basis;
  Index basis_size;

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index i, Index column) const {
    std::array<typename Lanes::Value, sums> works;
    VOXFIT_UNROLL
    for (Index k = 0; k < sums; ++k) {
      const Index b = std::min(column * sums + k, basis_size - 1);
      const float* values = reinterpret_cast<const float*>(basis[b]) + i;
      if constexpr (Lanes::width > 1) Lanes::prefetch(values + 16 * block_size, 1);
      works[k] = Lanes::load(forces + i) * Lanes::load(values);
    }
    return works;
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
    if constexpr (Lanes::width > 1) {
      for (Index j = 0; j < count && i % block_size == 0; ++j)
        Lanes::prefetch(reinterpret_cast<const float*>(basis[j]) + i + 8 * block_size, 1);
    }
    for (Index j = 0; j < count; ++j) {
      sum += coordinates[j] * Lanes::load(reinterpret_cast<const float*>(basis[j]) + i);
    }
    Lanes::store(result + i, sum);
  }
};

}  // namespace voxfit::kernels
