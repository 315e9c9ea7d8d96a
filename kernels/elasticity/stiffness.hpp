// Products with the stiffness of the voxels, and its diagonal.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/algebra/node_sums.hpp"
#include "kernels/elasticity/anisotropic_element.hpp"

namespace voxfit::kernels {

using MaterialId = std::uint16_t;

/// How many blocks ahead a CPU asks for its data. Its array of ids is that much longer.
inline constexpr Index lookahead = 8;

/// Every material's tensor, three entries to a node. The last material is void.
template <class T>
struct TensorTable {
  static constexpr Index nodes = tensor_entries / 3;
  const Node<T>* entries = nullptr;  ///< [node][material]; null where all are isotropic
  Index count = 0;

  /// Those of these materials, times `factor`.
  template <class Lanes>
  VOXFIT_INLINE auto load(const MaterialId* materials, T factor) const {
    using V = typename Lanes::Value;
    TensorEntries<V> tensor;
    if constexpr (Lanes::width > 1) {
      // Most packs hold one material and some padding, and need no gather.
      const Index first = materials[0];
      Index others = 0;
      VOXFIT_UNROLL
      for (Index lane = 1; lane < Lanes::width; ++lane)
        others += materials[lane] != first && materials[lane] != count - 1 ? 1 : 0;
      if (others == 0) {
        const V own = Lanes::load(materials) == static_cast<T>(first) ? V{} + factor : V{};
        VOXFIT_UNROLL
        for (Index t = 0; t < tensor_entries; ++t)
          tensor[t] = own * entries[t / 3 * count + first][t % 3];
        return tensor;
      }
    }
    VOXFIT_UNROLL
    for (Index k = 0; k < nodes; ++k) {
      const Triple<V> three = Lanes::gather(entries + k * count, materials);
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) tensor[3 * k + c] = factor * three[c];
    }
    return tensor;
  }
};

/// A vector at each corner, or for each monomial, of a face across x.
template <class V>
using Face = std::array<Triple<V>, 4>;

/// Voxel elements. Nodes are numbered along x, so each edge along x is given by its first node.
///
/// A GPU has four ids an element, blocked. A CPU takes four streams of faces across x side by side:
/// slot 4j + q is face j of stream q, and the voxel, if any, between it and the next. The faces
/// come in pairs, which are the two ends of a voxel. Eight slots so have the 16 ids of four voxels,
/// edge after edge.
template <class T>
struct Voxels {
  const NodeRef* edges;
  const MaterialId* material;
  const Node<T>* lame;  ///< lambda and mu of each material
  const float* spread;  ///< null, or the same for each slot, blocked, which a CPU loads faster
  VoxelShape<T> shape;
  TensorTable<T> tensors = {};
  /// In double precision: null, or what each slot's lambda and mu are multiplied by.
  const float* factors = nullptr;

  template <class Lanes>
  VOXFIT_INLINE auto constants(Index slot) const {
    if constexpr (Lanes::width > 1 && sizeof(T) == sizeof(float)) {
      if (spread != nullptr) {
        return std::array{Lanes::load(spread + blocked(slot, 0, 2)),
                          Lanes::load(spread + blocked(slot, 1, 2))};
      }
    }
    const auto own = Lanes::gather(lame, material + slot);
    if constexpr (sizeof(T) == sizeof(double)) {
      if (factors != nullptr)
        return std::array{own[0] * Lanes::load(factors + slot),
                          own[1] * Lanes::load(factors + slot)};
    }
    return std::array{own[0], own[1]};
  }

  /// On any device. A product does better, by keeping each face for the next slots.
  template <class Lanes>
  VOXFIT_INLINE auto corners(const Node<T>* nodes, Index slot) const {
    Corners<typename Lanes::Value> values;
    if constexpr (Lanes::width == 1) {
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k)
        values[k] = Lanes::gather(nodes + k % 2, edges + blocked(slot, k / 2, 4));
    } else {
      const auto low = face<Lanes>(nodes, slot);
      const auto next = face<Lanes>(nodes, slot + Lanes::width);
      VOXFIT_UNROLL
      for (Index i = 0; i < 12; ++i) {
        values[i / 3 * 2][i % 3] = low[i / 3][i % 3];
        values[i / 3 * 2 + 1][i % 3] =
            Lanes::template slide<1>(low[i / 3][i % 3], next[i / 3][i % 3]);
      }
    }
    return values;
  }

  /// On a CPU: the nodes of the slots' faces.
  template <class Lanes>
  VOXFIT_INLINE auto face(const Node<T>* nodes, Index slot) const {
    const Index place = place_in_pair<Lanes>(slot);
    Face<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 4; ++k)
      values[k] = Lanes::gather_streams(nodes + place, edges + 2 * (slot - 4 * place) + 4 * k);
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE void add_to_face(Node<T>* nodes, Index slot,
                                 const Face<typename Lanes::Value>& values) const {
    const Index place = place_in_pair<Lanes>(slot);
    VOXFIT_UNROLL
    for (Index k = 0; k < 4; ++k)
      Lanes::add_to_streams(nodes + place, edges + 2 * (slot - 4 * place) + 4 * k, values[k]);
  }

  template <class Lanes>
  VOXFIT_INLINE static Index place_in_pair(Index slot) {
    return Lanes::width == 4 ? slot / 4 % 2 : 0;
  }

  /// Edges 1 and 3 lead into rows that have not been touched lately. They take turns.
  template <class Lanes>
  VOXFIT_INLINE void prefetch(const Node<T>* nodes, Index slot) const {
    const NodeRef* ahead = edges + 2 * ((slot & ~Index{7}) + lookahead * block_size) + 4;
    constexpr Index count = std::max<Index>(4, Lanes::width / 2);
    VOXFIT_UNROLL
    for (Index i = 0; i < count; ++i)
      Lanes::prefetch(&at(nodes, ahead[(slot & 8) + i / 4 * 8 + i % 4]), 1);
  }
};

/// Copies the constants of each slot's material to the slot.
struct SpreadConstants {
  using Real = float;
  const MaterialId* material;
  const Node<float>* lame;
  float* spread;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index slot) const {
    const auto constants = Lanes::gather(lame, material + slot);
    Lanes::store(spread + blocked(slot, 0, 2), constants[0]);
    Lanes::store(spread + blocked(slot, 1, 2), constants[1]);
  }
};

/// Likewise, a factor of each slot's element.
struct SpreadFactors {
  const Id* elements;
  const float* factors;
  float* spread;

  VOXFIT_INLINE void operator()(Index slot) const {
    spread[slot] = elements[slot] == no_id ? 0 : factors[elements[slot]];
  }
};

/// The sums are -K u.
template <class T, bool Anisotropic = false>
struct VoxelProduct {
  using Real = T;
  Voxels<T> voxels;
  const Node<T>* u;
  NodeSums<T> sums;

  /// Between transformed displacements and transformed forces.
  template <class Lanes, class V>
  VOXFIT_INLINE Corners<V> reactions(const Corners<V>& modes, Index slot,
                                     const VoxelShape<T>& shape) const {
    if constexpr (Anisotropic) {
      return monomial_forces(modes, voxels.tensors.template load<Lanes>(voxels.material + slot, -1),
                             shape);
    } else {
      const auto constants = voxels.template constants<Lanes>(slot);
      return monomial_forces(modes, -constants[0], -constants[1], shape);
    }
  }

  template <class Lanes>
  VOXFIT_INLINE auto at_corners(Lanes /*lanes*/, Index slot) const {
    auto values = voxels.template corners<Lanes>(u, slot);
    walsh_hadamard<false>(values);
    values = reactions<Lanes>(values, slot, voxels.shape);
    walsh_hadamard<true>(values);
    return values;
  }

  /// A CPU goes along its streams, so that neighbours share the transform of the face between them.
  template <class Lanes>
  VOXFIT_INLINE void sweep(Lanes /*lanes*/, Index begin, Index end) const {
    if (!Anisotropic && voxels.shape.is_unit_cube()) {
      sweep<Lanes>(begin, end, VoxelShape<T>::of_unit_cube());
    } else {
      sweep<Lanes>(begin, end, voxels.shape);
    }
  }

  template <class Lanes>
  VOXFIT_INLINE void sweep(Index begin, Index end, const VoxelShape<T>& shape) const {
    using V = typename Lanes::Value;
    Face<V> low = voxels.template face<Lanes>(u, begin);
    walsh_hadamard<false>(low);
    Face<V> behind{};  // what the last pack put on its high faces
    for (Index slot = begin; slot < end; slot += Lanes::width) {
      Lanes::keep_in_memory(low);
      Lanes::keep_in_memory(behind);
      voxels.template prefetch<Lanes>(u, slot);
      voxels.template prefetch<Lanes>(sums.result, slot);
      Face<V> face =
          voxels.template face<Lanes>(u, std::min(slot + Lanes::width, end - Lanes::width));
      walsh_hadamard<false>(face);
      Corners<V> modes;
      const auto enter = [&](Index k, Index c) {
        modes[2 * k][c] = low[k][c];
        modes[2 * k + 1][c] = Lanes::template slide<1>(low[k][c], face[k][c]);
        low[k][c] = face[k][c];
        butterfly<false>(modes[2 * k][c], modes[2 * k + 1][c]);
      };
      const auto leave = [&](Index k, Index c) {
        butterfly<true>(modes[2 * k][c], modes[2 * k + 1][c]);
        face[k][c] = modes[2 * k][c] +
                     Lanes::template slide<Lanes::width / 4 - 1>(behind[k][c], modes[2 * k + 1][c]);
        behind[k][c] = modes[2 * k + 1][c];
      };
      if constexpr (Anisotropic) {
        VOXFIT_UNROLL
        for (Index i = 0; i < 12; ++i) enter(i / 3, i % 3);
        modes = reactions<Lanes>(modes, slot, shape);
        VOXFIT_UNROLL
        for (Index i = 0; i < 12; ++i) leave(i / 3, i % 3);
      } else {
        // Two parities at a time fit in the registers.
        const auto [lambda, mu] = voxels.template constants<Lanes>(slot);
        VOXFIT_UNROLL
        for (Index k = 0; k < 4; ++k) {
          VOXFIT_UNROLL
          for (Index c = 0; c < 3; ++c) enter(k ^ c, c);
          to_forces(modes, 2 * k, -lambda, -mu, shape);
          to_forces(modes, 2 * k + 1, -lambda, -mu, shape);
          VOXFIT_UNROLL
          for (Index c = 0; c < 3; ++c) leave(k ^ c, c);
        }
      }
      walsh_hadamard<true>(face);
      voxels.template add_to_face<Lanes>(sums.result, slot, face);
    }
  }
};

/// Sums each element's part of the diagonal, or the square of that.
struct VoxelDiagonal {
  using Real = float;
  Voxels<float> voxels;
  NodeSums<float> sums;
  bool squared = false;

  template <class Lanes>
  VOXFIT_INLINE auto at_corners(Lanes /*lanes*/, Index slot) const {
    const auto constants = voxels.constants<Lanes>(slot);
    auto value =
        voxels.tensors.entries == nullptr
            ? voxel_diagonal(constants[0], constants[1], voxels.shape)
            : voxel_diagonal(voxels.tensors.load<Lanes>(voxels.material + slot, 1), voxels.shape);
    if (squared) value = {value[0] * value[0], value[1] * value[1], value[2] * value[2]};
    return std::array{value, value, value, value, value, value, value, value};
  }

  template <class Lanes>
  VOXFIT_INLINE void sweep(Lanes lanes, Index begin, Index end) const {
    Triple<typename Lanes::Value> behind{};
    for (Index slot = begin; slot < end; slot += Lanes::width) {
      auto sum = at_corners(lanes, slot)[0];
      const auto last = std::exchange(behind, sum);
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c)
        sum[c] += Lanes::template slide<Lanes::width / 4 - 1>(last[c], behind[c]);
      voxels.add_to_face<Lanes>(sums.result, slot, {sum, sum, sum, sum});
    }
  }
};

}  // namespace voxfit::kernels
