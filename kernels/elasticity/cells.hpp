// Products with the stiffness of a coarse multigrid level, and its diagonal.
#pragma once

#include "kernels/elasticity/cell_element.hpp"
#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

/// An element of any solid. Its fields are the moments of lambda, those of mu, and its centre.
template <class Lanes>
struct AnyCell {
  static constexpr Index fields = 2 * moment_count + 3;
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

/// Coarse elements. Supports reach the coarse levels as stiff springs, whose moments only the
/// elements around them store.
template <template <class> class Cell>
struct Cells {
  static constexpr Index fields = Cell<Scalar<float>>::fields;
  const NodeRef* corners;  ///< blocked, 8 fields
  const float* moments;
  const Id* spring_of;  ///< an index into `springs`, or no_id
  const Springs* springs;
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

  /// Calls visit(element, its springs) for the lanes that have any.
  template <class Lanes, class Visit>
  VOXFIT_INLINE void for_springs(Index element, const Visit& visit) const {
    Id all = no_id;
    for (Index e = element; e < element + Lanes::width; ++e) all &= spring_of[e];
    for (Index e = element; all != no_id && e < element + Lanes::width; ++e) {
      if (spring_of[e] != no_id) visit(e, springs[spring_of[e]]);
    }
  }
};

/// The two forms of a scatter, for a `Kernel` that gives what its elements and their springs put on
/// the corners.
template <class Kernel>
struct CellScatter {
  using Real = float;

  template <class Lanes>
  VOXFIT_INLINE Corners<float> at_corners(Lanes lanes, Index element) const {
    const auto& kernel = static_cast<const Kernel&>(*this);
    Corners<float> values = kernel.of_elements(lanes, element);
    kernel.cells.template for_springs<Lanes>(element, [&](Index e, const Springs& springs) {
      const std::array<Node<float>, 8> more = kernel.of_springs(e, springs);
      VOXFIT_UNROLL
      for (Index i = 0; i < 24; ++i) values[i / 3][i % 3] += more[i / 3][i % 3];
    });
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes lanes, Index element) const {
    const auto& kernel = static_cast<const Kernel&>(*this);
    Node<float>* nodes = kernel.sums.result;
    const auto values = kernel.of_elements(lanes, element);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k)
      Lanes::scatter_add(nodes, kernel.cells.corner(element, k), values[k]);
    kernel.cells.template for_springs<Lanes>(element, [&](Index e, const Springs& springs) {
      const std::array<Node<float>, 8> more = kernel.of_springs(e, springs);
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) at(nodes, *kernel.cells.corner(e, k)) += more[k];
    });
  }
};

/// The sums are -K u.
template <class Elements>
struct CoarseProduct : CellScatter<CoarseProduct<Elements>> {
  CoarseProduct(const Elements& elements, const Node<float>* field, const NodeSums<float>& where)
      : cells(elements), u(field), sums(where) {}

  Elements cells;
  const Node<float>* u;
  NodeSums<float> sums;

  template <class Lanes>
  VOXFIT_INLINE auto of_elements(Lanes /*lanes*/, Index element) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      values[k] = Lanes::gather(u, cells.corner(element, k));
      cells.template prefetch<Lanes>(element, k);
    }
    return cell_reactions(values, cells.template cell<Lanes>(element), cells.inverse_size);
  }

  /// Cubes get a copy of the loop, from which a compiler drops their factors of 1.
  template <class Lanes>
  VOXFIT_INLINE void sweep(Lanes lanes, Index begin, Index end) const {
    if (cells.inverse_size == Triple<float>{1, 1, 1}) {
      CoarseProduct cubes = *this;
      cubes.cells.inverse_size = {1, 1, 1};
      for (Index element = begin; element < end; element += Lanes::width) cubes(lanes, element);
    } else {
      for (Index element = begin; element < end; element += Lanes::width) (*this)(lanes, element);
    }
  }

  VOXFIT_INLINE auto of_springs(Index element, const Springs& springs) const {
    std::array<Node<float>, 8> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = -1.0F * at(u, *cells.corner(element, k));
    return weigh(springs, values);
  }
};

/// As VoxelDiagonal. The squares leave the springs out.
template <class Elements>
struct CoarseDiagonal : CellScatter<CoarseDiagonal<Elements>> {
  CoarseDiagonal(const Elements& elements, const NodeSums<float>& where, bool of_squares)
      : cells(elements), sums(where), squared(of_squares) {}

  Elements cells;
  NodeSums<float> sums;
  bool squared;

  template <class Lanes>
  VOXFIT_INLINE auto of_elements(Lanes /*lanes*/, Index element) const {
    using V = typename Lanes::Value;
    Corners<V> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k)
      values[k] = cell_diagonal<V>(cells.template cell<Lanes>(element), k, cells.inverse_size);
    if (squared) {
      VOXFIT_UNROLL
      for (Index i = 0; i < 24; ++i) values[i / 3][i % 3] *= values[i / 3][i % 3];
    }
    return values;
  }

  /// One spring moves all eight corners alike, which their diagonal would make a mode of height 8.
  /// So a corner takes a share of its row's sum, which is the diagonal where springs cover a face.
  VOXFIT_INLINE auto of_springs(Index /*element*/, const Springs& springs) const {
    const float share = squared ? 0 : 4.0F / 9;
    std::array<Node<float>, 8> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = Node<float>{share, share, share};
    return weigh(springs, values);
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
