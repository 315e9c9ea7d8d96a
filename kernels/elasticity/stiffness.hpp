// Products with the stiffness of each multigrid level, and its diagonal.
#pragma once

#include "kernels/elasticity/coarse_element.hpp"

namespace voxfit::kernels {

using MaterialId = std::uint16_t;

/// How many blocks ahead a CPU asks for its data. The arrays of ids are that much longer.
inline constexpr Index lookahead = 8;

/// Voxel elements. Nodes are numbered along x, so each edge along x is given by its first node.
///
/// A GPU has four ids an element, blocked. On a CPU a block is four runs of four voxels along x:
/// slot 4j + q is voxel j of run q, and only each run's first ids are stored, edge after edge.
template <class T>
struct Voxels {
  const NodeRef* edges;
  const MaterialId* material;
  const Node<T>* lame;  ///< lambda and mu of each material
  const float* spread;  ///< the same for each slot, blocked, which is faster to load
  VoxelShape<T> shape;

  template <class Lanes>
  VOXFIT_INLINE auto constants(Index slot) const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return std::array{Lanes::load(spread + blocked(slot, 0, 2)),
                        Lanes::load(spread + blocked(slot, 1, 2))};
    } else {
      return Lanes::gather(lame, material + slot);
    }
  }

  template <class Lanes>
  VOXFIT_INLINE auto gather(const Node<T>* nodes, Index slot, Index k) const {
    if constexpr (Lanes::width == 1) {
      return Lanes::gather(nodes + k % 2, edges + blocked(slot, k / 2, 4));
    } else {
      return Lanes::gather_runs(nodes + slot % block_size / 4 + k % 2, runs(slot, k / 2));
    }
  }

  template <class Lanes, class SingleVector>
  VOXFIT_INLINE void add(Node<T>* nodes, Index slot, Index edge, const SingleVector& low,
                         const SingleVector& high) const {
    if constexpr (Lanes::width == 1) {
      Lanes::scatter_add(nodes, edges + blocked(slot, edge, 4), low);
      Lanes::scatter_add(nodes + 1, edges + blocked(slot, edge, 4), high);
    } else {
      Lanes::scatter_runs(nodes + slot % block_size / 4, runs(slot, edge), low, high);
    }
  }

  /// Edges 1 and 3 lead into rows that have not been touched lately.
  template <class Lanes>
  VOXFIT_INLINE void prefetch(const Node<T>* nodes, Index slot) const {
    if constexpr (Lanes::width > 1) {
      if (slot % block_size != 0) return;
      Lanes::prefetch(&at(nodes, *runs(slot + lookahead * block_size, 1)), 24);
      Lanes::prefetch(&at(nodes, *runs(slot + lookahead * block_size, 3)), 24);
    }
  }

  VOXFIT_INLINE const NodeRef* runs(Index slot, Index edge) const {
    return edges + slot / block_size * block_size + 4 * edge;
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

/// forces -= K u
template <class T>
struct VoxelProduct {
  using Real = T;
  Voxels<T> voxels;
  const Node<T>* u;
  Node<T>* forces;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index slot) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = voxels.template gather<Lanes>(u, slot, k);
    if constexpr (Lanes::width > 1) {
      Lanes::prefetch(voxels.spread + blocked(slot + lookahead * block_size, 0, 2), 2 * block_size);
      Lanes::prefetch(voxels.runs(slot + 2 * lookahead * block_size, 0), 1);
    }
    voxels.template prefetch<Lanes>(u, slot);
    voxels.template prefetch<Lanes>(forces, slot);
    const auto constants = voxels.template constants<Lanes>(slot);
    values = voxel_forces(values, -constants[0], -constants[1], voxels.shape);
    VOXFIT_UNROLL
    for (Index edge = 0; edge < 4; ++edge) {
      voxels.template add<Lanes>(forces, slot, edge, values[2 * edge], values[2 * edge + 1]);
    }
  }
};

struct VoxelDiagonal {
  using Real = float;
  Voxels<float> voxels;
  Node<float>* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index slot) const {
    const auto constants = voxels.constants<Lanes>(slot);
    const auto value = voxel_diagonal(constants[0], constants[1], voxels.shape);
    VOXFIT_UNROLL
    for (Index edge = 0; edge < 4; ++edge) voxels.add<Lanes>(diagonal, slot, edge, value, value);
  }
};

/// Coarse elements. Supports reach the coarse levels as stiff springs, whose moments only the
/// elements around them store.
struct CoarseElements {
  const NodeRef* corners;  ///< blocked, 8 fields
  const NodeRef* targets;  ///< where each corner's force goes: `corners`, or a slot for `Collect`
  const float* stored_moments;  ///< blocked: the moments of lambda, then those of mu
  const Id* spring_of;          ///< an index into `springs`, or no_id
  const Moments<Node<float>>* springs;
  Triple<float> inverse_size;

  VOXFIT_INLINE const NodeRef* corner(Index element, Index k) const {
    return corners + blocked(element, k, 8);
  }

  VOXFIT_INLINE const NodeRef* target(Index element, Index k) const {
    return targets + blocked(element, k, 8);
  }

  /// Prefetches one of 16 parts of what the block after the next needs. All in one burst would only
  /// queue up.
  template <class Lanes>
  VOXFIT_INLINE void prefetch(Index element, Index part, const Node<float>* nodes) const {
    if constexpr (Lanes::width > 1) {
      if (element % block_size != 0) return;
      const Index ahead = element + 2 * block_size;
      Lanes::prefetch(
          stored_moments + blocked(ahead, 2 * moment_count * part / 16, 2 * moment_count),
          4 * block_size);
      Lanes::prefetch(&at(nodes, corner(ahead, 7)[2 * (part % 8)]), 1);
      Lanes::prefetch(&at(nodes, corner(ahead, 3)[2 * (part % 8)]), 1);
      if (part < 8) Lanes::prefetch(corner(ahead + 2 * block_size, part), 1);
    }
  }

  template <class Lanes>
  VOXFIT_INLINE auto moments(Index element, Index constant) const {
    Moments<typename Lanes::Value> values;
    const float* first =
        stored_moments + blocked(element, constant * moment_count, 2 * moment_count);
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) values[m] = Lanes::load(first + m * block_size);
    return values;
  }
};

/// forces -= K u
struct CoarseProduct {
  using Real = float;
  CoarseElements elements;
  const Node<float>* u;
  Node<float>* forces;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      values[k] = Lanes::gather(u, elements.corner(element, k));
      elements.prefetch<Lanes>(element, k, u);
    }
    values = coarse_forces(values, elements.moments<Lanes>(element, 0),
                           elements.moments<Lanes>(element, 1), elements.inverse_size);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      elements.prefetch<Lanes>(element, 8 + k, forces);
      Lanes::scatter_add(forces, elements.target(element, k),
                         {-values[k][0], -values[k][1], -values[k][2]});
    }
    for (Index e = element; e < element + Lanes::width; ++e) {
      if (elements.spring_of[e] != no_id) subtract_springs(e);
    }
  }

  VOXFIT_INLINE void subtract_springs(Index element) const {
    std::array<Node<float>, 8> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = at(u, *elements.corner(element, k));
    values = weigh(elements.springs[elements.spring_of[element]], values);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) at(forces, *elements.target(element, k)) += -1.0F * values[k];
  }
};

struct CoarseDiagonal {
  using Real = float;
  CoarseElements elements;
  Node<float>* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    const auto lambda = elements.moments<Lanes>(element, 0);
    const auto mu = elements.moments<Lanes>(element, 1);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      Lanes::scatter_add(diagonal, elements.target(element, k),
                         coarse_diagonal(lambda, mu, k, elements.inverse_size));
    }
    for (Index e = element; e < element + Lanes::width; ++e) {
      if (elements.spring_of[e] == no_id) continue;
      for (Index k = 0; k < 8; ++k) {
        at(diagonal, *elements.target(e, k)) +=
            elements.springs[elements.spring_of[e]][moment_of(k, k)];
      }
    }
  }
};

/// On a GPU, coarse elements add to slots of their own, all in one launch. This then adds the slots
/// to their nodes in a fixed order, and clears them. Eight colours would take eight launches, which
/// a coarse level is too small to fill.
struct Collect {
  const Id* start;
  const Id* slot;
  Node<float>* slots;
  Node<float>* nodes;

  VOXFIT_INLINE void operator()(Index node) const {
    Node<float> sum = nodes[node];
    for (Index i = start[node]; i < start[node + 1]; ++i) {
      sum += slots[slot[i]];
      slots[slot[i]] = Node<float>{};
    }
    nodes[node] = sum;
  }
};

/// result = matrix * vector for the inverse of the coarsest stiffness. In double precision, since
/// its soft modes dwarf its stiff ones.
struct DenseProduct {
  using Real = double;
  const double* matrix;  ///< blocked by row
  Index columns;
  const float* vector;
  float* result;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index row) const {
    std::array<typename Lanes::Value, 3> sums{};
    const double* entry = matrix + blocked(row, 0, columns);
    for (Index column = 0; column < columns; column += 4) {
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) {
        sums[c] += Lanes::load(entry + (column + c) * block_size) *
                   static_cast<double>(vector[column + c]);
      }
    }
    Lanes::store(result + row, sums[0] + sums[1] + sums[2]);
  }
};

}  // namespace voxfit::kernels
