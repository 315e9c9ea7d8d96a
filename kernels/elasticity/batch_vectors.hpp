// Conjugate gradients for many candidates at once, each with scalars of its own. A vector has three
// rows for each node. The letters are those of CgSums.
#pragma once

#include "kernels/elasticity/batch_operators.hpp"

namespace voxfit::kernels {

/// The rows of a batch's scalars.
enum BatchScalar : Index {
  batch_rz,
  batch_zz,
  batch_xx,
  batch_pq,
  batch_beta,
  batch_active,
  batch_scalars
};

/// Gives every candidate the same field, times its own factor where there are any.
struct BatchSpread {
  using Real = double;
  Index width;
  const Node<double>* field;
  const double* factors;
  double* to;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, width);
    const auto factor =
        factors == nullptr ? typename Lanes::Value{} + 1.0 : Lanes::load(factors + slot.candidate);
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c)
      Lanes::store(to + slot.in(3 * slot.item + c), factor * field[slot.item][c]);
  }
};

/// One candidate's field. An index is a node.
struct BatchExtract {
  Index width;
  const double* candidate;  ///< its place in the first row
  Node<double>* field;

  VOXFIT_INLINE void operator()(Index node) const {
    const double* own = candidate + 3 * node * width;
    field[node] = Node<double>{{own[0], own[width], own[2 * width], 0}};
  }
};

/// Sums go by chunks of rows, in an order that the mesh alone fixes.
struct BatchChunks {
  static constexpr Index size = 192;
  Index width;
  Index rows;
  double* sums;  ///< three rows for each chunk

  VOXFIT_INLINE Index count() const { return (rows + size - 1) / size; }
  VOXFIT_INLINE Index end(Index chunk) const {
    return (chunk + 1) * size < rows ? (chunk + 1) * size : rows;
  }
};

/// Sums r z, z z and x x in each chunk.
struct BatchMeasure {
  using Real = double;
  BatchChunks chunks;
  const double* r;
  const float* z;
  const double* x;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, chunks.width);
    Triple<typename Lanes::Value> sums{};
    for (Index row = slot.item * BatchChunks::size; row < chunks.end(slot.item); ++row) {
      const auto image = Lanes::load(z + slot.in(row));
      const auto solution = Lanes::load(x + slot.in(row));
      sums[batch_rz] += image * Lanes::load(r + slot.in(row));
      sums[batch_zz] += image * image;
      sums[batch_xx] += solution * solution;
    }
    for (Index k = 0; k < 3; ++k) Lanes::store(chunks.sums + slot.in(3 * slot.item + k), sums[k]);
  }
};

/// Sums p q in each chunk.
struct BatchCurvature {
  using Real = double;
  BatchChunks chunks;
  const double* p;
  const double* q;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, chunks.width);
    typename Lanes::Value sum{};
    for (Index row = slot.item * BatchChunks::size; row < chunks.end(slot.item); ++row)
      sum += Lanes::load(p + slot.in(row)) * Lanes::load(q + slot.in(row));
    Lanes::store(chunks.sums + slot.in(3 * slot.item), sum);
  }
};

/// Adds up the chunks' sums. An item is one of the three sums.
struct BatchTotal {
  using Real = double;
  BatchChunks chunks;
  double* totals;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, chunks.width);
    typename Lanes::Value sum{};
    for (Index chunk = 0; chunk < chunks.count(); ++chunk)
      sum += Lanes::load(chunks.sums + slot.in(3 * chunk + slot.item));
    Lanes::store(totals + i, sum);
  }
};

/// Makes z conjugate to the last direction, and clears q for the product. An item is a node.
struct BatchDirection {
  using Real = double;
  Index width;
  const double* scalars;
  const float* z;
  double* p;
  double* q;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, width);
    const auto beta = Lanes::load(scalars + slot.in(batch_beta));
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c) {
      const Index at = slot.in(3 * slot.item + c);
      Lanes::store(p + at, Lanes::load(z + at) + beta * Lanes::load(p + at));
      Lanes::store(q + at, typename Lanes::Value{});
    }
  }
};

/// Steps to the minimum along p. A candidate that has stopped stays as it is, to the bit.
struct BatchAdvance {
  using Real = double;
  Index width;
  const double* scalars;
  const double* p;
  const double* q;
  double* x;
  double* r;
  float* rounded_r;

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index i) const {
    const Slot slot(i, width);
    const auto alpha =
        Lanes::load(scalars + slot.in(batch_active)) > 0
            ? -Lanes::load(scalars + slot.in(batch_rz)) / Lanes::load(scalars + slot.in(batch_pq))
            : typename Lanes::Value{};
    VOXFIT_UNROLL
    for (Index c = 0; c < 3; ++c) {
      const Index at = slot.in(3 * slot.item + c);
      const auto residual = Lanes::load(r + at) + alpha * Lanes::load(q + at);
      Lanes::store(x + at, Lanes::load(x + at) + alpha * Lanes::load(p + at));
      Lanes::store(r + at, residual);
      Lanes::store(rounded_r + at, residual);
    }
  }
};

}  // namespace voxfit::kernels
