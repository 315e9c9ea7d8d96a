// Products with the stiffness of a coarse multigrid level, and its diagonal.
#pragma once

#include "kernels/elasticity/cell_element.hpp"
#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

/// An element of any solid. Its fields are the moments of lambda, those of mu, and its centre.
template <class Lanes>
struct AnyCell {
  static constexpr Index fields = 2 * moment_count + 3;
  /// Whether a CPU takes the elements in an order that lets it move their nodes in pairs.
  static constexpr bool paired = true;
  const float* first;  ///< blocked

  VOXFIT_INLINE auto centre(Index axis) const {
    return Lanes::load(first + (2 * moment_count + axis) * block_size);
  }
  VOXFIT_INLINE auto moment(Index constant, Index m) const {
    return Lanes::load(first + (constant * moment_count + m) * block_size);
  }
};

/// An element of eight voxels, about its middle. s^2 has a mean of 1/12 in each of them, so only
/// the moments without a square are stored. That level then takes under a third of the bytes.
template <class Lanes>
struct OctantCell {
  static constexpr Index fields = 16;
  /// This level outgrows the cache, and loses more by that order than it gains.
  static constexpr bool paired = false;
  const float* first;

  VOXFIT_INLINE float centre(Index /*axis*/) const { return 0.5F; }
  VOXFIT_INLINE auto moment(Index constant, Index m) const {
    Index odd = 0;
    typename Lanes::Element factor = 1;
    VOXFIT_UNROLL
    for (Index axis = 0; axis < 3; ++axis) {
      const Index power = m / moment_stride(axis) % 3;
      odd |= power % 2 * bit(axis);
      if (power == 2) factor /= 12;
    }
    return factor * Lanes::load(first + (8 * constant + odd) * block_size);
  }
};

using Springs = Moments<Node<float>>;

/// Supports reach the coarse levels as stiff springs, whose moments only the blocks of elements
/// around them store.
template <class Float>
struct SpringTable {
  static constexpr Index fields = 3 * moment_count;
  const Id* blocks;  ///< for each block of elements, its place in `moments`, or no_id
  Float* moments;    ///< blocked

  VOXFIT_INLINE bool has(Index element) const { return blocks[element / block_size] != no_id; }
  VOXFIT_INLINE Float* first(Index element) const {
    return moments + blocks[element / block_size] * fields * block_size + element % block_size;
  }

  /// For elements that have any.
  template <class Lanes>
  VOXFIT_INLINE auto component(Index element, Index c) const {
    Moments<typename Lanes::Value> own;
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m)
      own[m] = Lanes::load(first(element) + (c * moment_count + m) * block_size);
    return own;
  }

  /// Zeros where the element has none.
  VOXFIT_INLINE Springs load(Index element) const {
    Springs own{};
    if (!has(element)) return own;
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      const Float* x = first(element) + m * block_size;
      own[m] =
          Node<float>{{x[0], x[moment_count * block_size], x[2 * moment_count * block_size], 0}};
    }
    return own;
  }

  VOXFIT_INLINE void store(Index element, const Springs& own) const {
    Float* to = first(element);
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) to[(c * moment_count + m) * block_size] = own[m][c];
    }
  }
};

/// Coarse elements.
template <template <class> class Cell>
struct Cells {
  static constexpr Index fields = Cell<Scalar<float>>::fields;
  static constexpr bool paired = Cell<Scalar<float>>::paired;
  /// Only a pack that is wider than a node gains by pairs.
  template <class Lanes>
  static constexpr bool may_pair = (paired && Lanes::width > 4);
  const NodeRef* corners;  ///< blocked, 8 fields
  const float* moments;
  SpringTable<const float> springs;
  /// Of a voxel. The moments are divided by the square of the voxels along a cell's edge instead.
  Triple<float> inverse_size;

  VOXFIT_INLINE const NodeRef* corner(Index element, Index k) const {
    return corners + blocked(element, 0, 8) + k * block_size;
  }

  template <class Lanes>
  VOXFIT_INLINE Cell<Lanes> cell(Index element) const {
    return {moments + blocked(element, 0, fields)};
  }

  /// Asks for an eighth of a later pack's worth of moments. All in one burst would only queue up.
  template <class Lanes>
  VOXFIT_INLINE void prefetch(Index element, Index eighth) const {
    if constexpr (Lanes::width > 1) {
      constexpr Index count = (fields * Lanes::width + 127) / 128 * 16;
      Lanes::prefetch(moments + (element + 2 * block_size) * fields + eighth * count, count);
    }
  }

  /// Whether the two nodes of each edge along x follow each other, as in most packs.
  template <class Lanes>
  VOXFIT_INLINE bool has_pairs(Index element) const {
    if constexpr (!may_pair<Lanes>) return false;
    const NodeRef* ids = corner(element, 0);
    Id others = 0;
    for (Index lane = 0; lane < Lanes::width; ++lane) {
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; k += 2)
        others |= ids[(k + 1) * block_size + lane].entry - ids[k * block_size + lane].entry - 4;
    }
    return others == 0;
  }

  template <class Lanes>
  VOXFIT_INLINE auto gather(const Node<float>* nodes, Index element, bool pairs) const {
    Corners<typename Lanes::Value> values;
    if constexpr (may_pair<Lanes>) {
      if (pairs) {
        VOXFIT_UNROLL
        for (Index k = 0; k < 8; k += 2) {
          Lanes::gather_pairs(nodes, corner(element, k), values[k], values[k + 1]);
          prefetch<Lanes>(element, k);
          prefetch<Lanes>(element, k + 1);
        }
        return values;
      }
    }
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      values[k] = Lanes::gather(nodes, corner(element, k));
      prefetch<Lanes>(element, k);
    }
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE void add(Node<float>* nodes, Index element, bool pairs,
                         const Corners<typename Lanes::Value>& values) const {
    if constexpr (may_pair<Lanes>) {
      if (pairs) {
        VOXFIT_UNROLL
        for (Index k = 0; k < 8; k += 2)
          Lanes::add_to_pairs(nodes, corner(element, k), values[k], values[k + 1]);
        return;
      }
    }
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) Lanes::scatter_add(nodes, corner(element, k), values[k]);
  }

  /// Adds `factor` times what the springs give for the corner values `field`.
  template <class Lanes, class V>
  VOXFIT_INLINE void add_springs(Index element, const Corners<V>& field, float factor,
                                 Corners<V>& sums) const {
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c) {
      std::array<V, 8> values;
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) values[k] = field[k][c];
      values = weigh(springs.template component<Lanes>(element, c), values);
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) sums[k][c] += factor * values[k];
    }
  }
};

/// The sums are -K u.
template <class Elements>
struct CoarseProduct {
  using Real = float;
  Elements cells;
  const Node<float>* u;
  NodeSums<float> sums;

  template <class Lanes>
  VOXFIT_INLINE auto at_corners(Lanes /*lanes*/, Index element, bool pairs = false) const {
    auto forces = cell_reactions(cells.template gather<Lanes>(u, element, pairs),
                                 cells.template cell<Lanes>(element), cells.inverse_size);
    // Gathering again spares a GPU the registers.
    if (cells.springs.has(element))
      cells.template add_springs<Lanes>(element, cells.template gather<Lanes>(u, element, pairs),
                                        -1, forces);
    return forces;
  }

  template <class Lanes>
  VOXFIT_INLINE void add_packs(Lanes lanes, Index begin, Index end) const {
    for (Index element = begin; element < end; element += Lanes::width) {
      const bool pairs = cells.template has_pairs<Lanes>(element);
      cells.template add<Lanes>(sums.result, element, pairs, at_corners(lanes, element, pairs));
    }
  }

  /// Cubes get a copy of the loop, from which a compiler drops their factors of 1.
  template <class Lanes>
  VOXFIT_INLINE void sweep(Lanes lanes, Index begin, Index end) const {
    if (cells.inverse_size != Triple<float>{1, 1, 1}) return add_packs(lanes, begin, end);
    CoarseProduct cubes = *this;
    cubes.cells.inverse_size = {1, 1, 1};
    cubes.add_packs(lanes, begin, end);
  }
};

/// As VoxelDiagonal. The squares leave the springs out.
template <class Elements>
struct CoarseDiagonal {
  using Real = float;
  /// One spring moves all eight corners alike, which their diagonal would make a mode of height 8.
  /// So a corner takes a share of its row's sum, which is the diagonal where springs cover a face.
  static constexpr float row_share = 4.0F / 9;
  Elements cells;
  NodeSums<float> sums;
  bool squared;

  template <class Lanes>
  VOXFIT_INLINE auto at_corners(Lanes /*lanes*/, Index element) const {
    using V = typename Lanes::Value;
    Corners<V> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k)
      values[k] = cell_diagonal<V>(cells.template cell<Lanes>(element), k, cells.inverse_size);
    if (squared) {
      VOXFIT_UNROLL
      for (Index i = 0; i < 24; ++i) values[i / 3][i % 3] *= values[i / 3][i % 3];
    } else if (cells.springs.has(element)) {
      const Triple<V> one{V{} + 1, V{} + 1, V{} + 1};
      cells.template add_springs<Lanes>(element, Corners<V>{one, one, one, one, one, one, one, one},
                                        row_share, values);
    }
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes lanes, Index element) const {
    cells.template add<Lanes>(sums.result, element, false, at_corners(lanes, element));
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
