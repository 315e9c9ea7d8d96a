// Stiffness and transfers for many candidates at once: the same mesh with other materials.
//
// Candidates are the fastest index, so a pack or a warp holds one node or element of neighbouring
// candidates, and reads contiguous memory without any gather. No candidate's numbers touch
// another's.
#pragma once

#include <cmath>

#include "kernels/elasticity/coarse_element.hpp"

namespace voxfit::kernels {

/// What a kernel's index stands for. `width` candidates are a multiple of the block size.
struct Slot {
  Index item;
  Index candidate;
  Index width;

  VOXFIT_INLINE Slot(Index index, Index candidates)
      : item(index / candidates), candidate(index - item * candidates), width(candidates) {}

  /// Where this candidate's value lies in a row of an array.
  VOXFIT_INLINE Index in(Index row) const { return row * width + candidate; }
};

/// Calls an element's kernel for the runs of one colour, which share no node. A run is consecutive
/// elements: one on a GPU, and on a CPU enough that most nodes are met again while in the cache.
template <class Kernel>
struct BatchColour {
  using Real = typename Kernel::Real;
  Index width;
  const Id* runs;
  Index run_length;
  Index element_count;
  Kernel kernel;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes lanes, Index i) const {
    Slot slot(i, width);
    const Index first = runs[slot.item] * run_length;
    for (slot.item = first; slot.item < first + run_length && slot.item < element_count;
         ++slot.item)
      kernel(lanes, slot);
  }
};

struct BatchElements {
  const Id* corners;  ///< eight for each element

  VOXFIT_INLINE Index row(const Slot& slot, Index k) const {
    return Index{3} * corners[8 * slot.item + k];
  }

  template <class Lanes, class T>
  VOXFIT_INLINE auto gather(const Slot& slot, const T* nodes) const {
    Corners<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) values[k][c] = Lanes::load(nodes + slot.in(row(slot, k) + c));
    }
    return values;
  }

  template <class Lanes, class T>
  VOXFIT_INLINE void add(const Slot& slot, T sign, const Corners<typename Lanes::Value>& values,
                         T* nodes) const {
    std::array<T*, 8> targets;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) targets[k] = nodes + slot.in(row(slot, k));
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c) {
        T* target = targets[k] + c * slot.width;
        Lanes::store(target, Lanes::load(target) + sign * values[k][c]);
      }
    }
  }
};

/// The two kinds of element, voxels and coarse cells, each give their `forces` and `moments`.
template <class T>
struct BatchVoxels {
  using Real = T;
  const Id* material;
  const double* lame;  ///< two rows for each material
  VoxelShape<T> shape;

  template <class Lanes>
  VOXFIT_INLINE auto constant(const Slot& slot, Index element, Index which) const {
    return Lanes::load(lame + slot.in(Index{2} * material[element] + which));
  }

  template <class Lanes>
  VOXFIT_INLINE auto forces(const Slot& slot, const Corners<typename Lanes::Value>& u) const {
    return voxel_forces(u, constant<Lanes>(slot, slot.item, 0), constant<Lanes>(slot, slot.item, 1),
                        shape);
  }

  /// The moments of lambda (0) or mu (1) on a voxel of unit volume.
  template <class Lanes>
  VOXFIT_INLINE auto moments(const Slot& slot, Index element, Index which) const {
    const auto value = constant<Lanes>(slot, element, which);
    Moments<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      const Index mixed = m % 3 % 2 + m / 3 % 3 % 2 + m / 9 % 2;
      values[m] = value * (T{1} / static_cast<T>(27 << mixed));
    }
    return values;
  }
};

struct BatchCells {
  using Real = float;
  const float*
      coarse_moments;  ///< 54 rows for each element: the moments of lambda, then those of mu
  Triple<float> inverse_size;

  template <class Lanes>
  VOXFIT_INLINE auto moments(const Slot& slot, Index element, Index which) const {
    Moments<typename Lanes::Value> values;
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m)
      values[m] = Lanes::load(coarse_moments + slot.in((2 * element + which) * moment_count + m));
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE auto forces(const Slot& slot, const Corners<typename Lanes::Value>& u) const {
    return coarse_forces(u, moments<Lanes>(slot, slot.item, 0), moments<Lanes>(slot, slot.item, 1),
                         inverse_size);
  }
};

/// forces -= K u
template <class Kind>
struct BatchProduct {
  using Real = typename Kind::Real;
  BatchElements elements;
  Kind kind;
  const Real* u;
  Real* forces;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, const Slot& slot) const {
    elements.add<Lanes>(slot, Real{-1},
                        kind.template forces<Lanes>(slot, elements.gather<Lanes>(slot, u)), forces);
  }
};

template <class V>
VOXFIT_INLINE V magnitude(const V& value) {
  return value < 0 ? -value : value;
}

/// Adds each element's absolute row sums. No stiffness exceeds that diagonal, so a smoother built
/// on it needs no eigenvalue. A voxel's sums are the same at every corner.
struct BatchVoxelBound {
  using Real = float;
  BatchElements elements;
  BatchVoxels<float> voxels;
  float* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, const Slot& slot) const {
    Corners<typename Lanes::Value> sums{};
    for (Index c = 0; c < 3; ++c) {
      Corners<typename Lanes::Value> unit{};
      unit[0][c] += 1.0F;
      for (const auto& force : voxels.forces<Lanes>(slot, unit))
        sums[0][c] += magnitude(force[0]) + magnitude(force[1]) + magnitude(force[2]);
    }
    for (Index k = 1; k < 8; ++k) sums[k] = sums[0];
    elements.add<Lanes>(slot, 1.0F, sums, diagonal);
  }
};

/// Adds the absolute row sums of a coarse element, after scaling it to a unit diagonal, since its
/// solid may be a sliver in one corner.
struct BatchCellBound {
  using Real = float;
  BatchElements elements;
  BatchCells cells;
  float* diagonal;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, const Slot& slot) const {
    using V = typename Lanes::Value;
    const auto lambda = cells.moments<Lanes>(slot, slot.item, 0);
    const auto mu = cells.moments<Lanes>(slot, slot.item, 1);
    Corners<V> roots;
    for (Index k = 0; k < 8; ++k) {
      roots[k] = coarse_diagonal(lambda, mu, k, cells.inverse_size);
      for (V& value : roots[k]) value = square_root<Lanes>(magnitude(value) + 1e-30F);
    }
    Corners<V> sums{};
    for (Index j = 0; j < 24; ++j) {
      Corners<V> unit{};
      unit[j / 3][j % 3] = 1.0F / roots[j / 3][j % 3];
      const Corners<V> column = coarse_forces(unit, lambda, mu, cells.inverse_size);
      VOXFIT_UNROLL
      for (Index r = 0; r < 24; ++r)
        sums[r / 3][r % 3] += magnitude(column[r / 3][r % 3]) * roots[r / 3][r % 3];
    }
    elements.add<Lanes>(slot, 1.0F, sums, diagonal);
  }

  template <class Lanes>
  VOXFIT_INLINE static typename Lanes::Value square_root(const typename Lanes::Value& value) {
    std::array<float, Lanes::width> each;
    Lanes::store(each.data(), value);
    for (float& one : each) one = std::sqrt(one);
    return Lanes::load(each.data());
  }
};

/// Sums a coarse element's moments from its children's. An item is its lambda or its mu.
template <class Kind>
struct BatchCoarsen {
  using Real = float;
  Index width;
  Kind finer;
  const Id* start;
  const Id* children;
  const std::uint8_t* octants;  ///< for each finer element
  float* coarse_moments;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, width);
    Moments<typename Lanes::Value> sums{};
    for (Index n = start[slot.item / 2]; n < start[slot.item / 2 + 1]; ++n) {
      auto moments = finer.template moments<Lanes>(slot, children[n], slot.item % 2);
      lift(moments, octants[children[n]]);
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) sums[m] += moments[m];
    }
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m)
      Lanes::store(coarse_moments + slot.in(slot.item * moment_count + m), sums[m]);
  }
};

/// to = scale * matrix * from, for a sparse matrix between the nodes of two levels.
struct BatchTransfer {
  using Real = float;
  Index width;
  const Id* start;
  const Id* column;
  const float* weight;
  float scale;
  const float* from;
  float* to;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, width);
    Triple<typename Lanes::Value> sums{};
    for (Index n = start[slot.item]; n < start[slot.item + 1]; ++n) {
      VOXFIT_UNROLL
      for (Index c = 0; c < 3; ++c)
        sums[c] += weight[n] * Lanes::load(from + slot.in(Index{3} * column[n] + c));
    }
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c) Lanes::store(to + slot.in(3 * slot.item + c), scale * sums[c]);
  }
};

/// forces -= springs * u
struct BatchSprings {
  using Real = float;
  const float* springs;
  const float* u;
  float* forces;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    Lanes::store(forces + i,
                 Lanes::load(forces + i) - Lanes::load(springs + i) * Lanes::load(u + i));
  }
};

/// to = scale * from at some entries of a flat field, or zero without `from`.
template <class T>
struct BatchSetEntries {
  using Real = T;
  Index width;
  const Id* entries;
  const T* from;
  T scale;
  T* to;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, width);
    const Index place = slot.in(entries[slot.item] - entries[slot.item] / 4);
    Lanes::store(to + place,
                 from == nullptr ? typename Lanes::Value{} : scale * Lanes::load(from + place));
  }
};

}  // namespace voxfit::kernels
