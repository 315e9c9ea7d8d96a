// Vectors between a multigrid level and the next coarser one.
//
// A finer node lies at one of the 3 x 3 x 3 points of the coarse element that interpolates it. A
// GPU thread weighs the corners for each such node. A CPU fills a table of all points for a block
// of elements, and then copies the nodes in one loop, whose end it seldom mispredicts.
#pragma once

#include "kernels/elasticity/cells.hpp"

namespace voxfit::kernels {

/// For each coarse element, a list of finer items and where each lies in it.
struct Members {
  /// Nodes are scattered in memory, so a CPU asks for one this far ahead. `id` is this much longer.
  static constexpr Index lookahead = 96;

  const Id* start;
  const Id* id;
  const std::uint16_t* place;  ///< a child's octant, or a node's `table_place`
};

/// In the order in which Simd::gather_nodes has a block's elements.
VOXFIT_INLINE constexpr Index table_place(Index element, Index point) {
  return point * block_size + element % 4 * 4 + element % block_size / 4;
}

/// The weight of each corner at each of the 27 points, in device memory.
using PointWeights = std::array<std::array<float, 8>, moment_count>;

/// Every finer node is a member of exactly one coarse element.
struct Interpolation {
  const NodeRef* corners;
  Members nodes;
  const PointWeights* weights;

  VOXFIT_INLINE const std::array<float, 8>& weights_of(Index member) const {
    return (*weights)[nodes.place[member] / block_size];
  }
};

/// From the points that are corners to all points, or the transpose of that.
template <bool Transposed, class V>
VOXFIT_INLINE void interpolate_points(Moments<V>& points) {
  VOXFIT_UNROLL
  for (Index step = 0; step < 3; ++step) {
    const Index stride = moment_stride(Transposed ? 2 - step : step);
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      if (m / stride % 3 != 1 || m / (3 * stride) % 3 == 1 || m / (9 * stride) == 1) continue;
      if constexpr (Transposed) {
        points[m - stride] += 0.5F * points[m];
        points[m + stride] += 0.5F * points[m];
      } else {
        points[m] = 0.5F * (points[m - stride] + points[m + stride]);
      }
    }
  }
}

using PointTable = std::array<Node<float>, moment_count * block_size>;

/// fine += P coarse
struct Prolong {
  using Real = float;
  Interpolation interpolation;
  const Node<float>* coarse;
  Node<float>* fine;

  VOXFIT_INLINE void operator()(Scalar<float> /*lanes*/, Index element) const {
    const auto& [corners, nodes, weights] = interpolation;
    std::array<Node<float>, 8> values;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) values[k] = at(coarse, corners[blocked(element, k, 8)]);
    for (Index n = nodes.start[element]; n < nodes.start[element + 1]; ++n) {
      Node<float> sum = fine[nodes.id[n]];
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) sum += interpolation.weights_of(n)[k] * values[k];
      fine[nodes.id[n]] = sum;
    }
  }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    const auto& [corners, nodes, weights] = interpolation;
    PointTable table;
    for (Index q = 0; q < 4; ++q) {
      Moments<typename Lanes::Value> points;
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k)
        points[moment_of(k, k)] = Lanes::gather_nodes(coarse, corners + blocked(element + q, k, 8));
      interpolate_points<false>(points);
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m)
        Lanes::store(&table[table_place(element + q, m)][0], points[m]);
    }
    const Index end = nodes.start[element + Lanes::width];
    for (Index n = nodes.start[element]; n < end; ++n) {
      Lanes::prefetch(fine + nodes.id[n + Members::lookahead], 1);
      fine[nodes.id[n]] += table[nodes.place[n]];
    }
  }
};

/// The sums are P' residual. A CPU, which reads each node once, also clears `residual`.
struct Restrict {
  using Real = float;
  Interpolation interpolation;
  Node<float>* residual;
  NodeSums<float> sums;

  VOXFIT_INLINE Corners<float> at_corners(Scalar<float> /*lanes*/, Index element) const {
    const Members& nodes = interpolation.nodes;
    Corners<float> values{};
    for (Index n = nodes.start[element]; n < nodes.start[element + 1]; ++n) {
      const Node<float> value = residual[nodes.id[n]];
      VOXFIT_UNROLL
      for (Index i = 0; i < 24; ++i)
        values[i / 3][i % 3] += interpolation.weights_of(n)[i / 3] * value[i % 3];
    }
    return values;
  }

  template <class Lanes>
  VOXFIT_INLINE void operator()(Lanes /*lanes*/, Index element) const {
    using V = typename Lanes::Value;
    const auto& [corners, nodes, weights] = interpolation;
    PointTable table;
    const auto entry = [&](Index q, Index m) { return &table[table_place(element + q, m)][0]; };
    VOXFIT_UNROLL
    for (Index m = 0; m < moment_count; ++m) {
      VOXFIT_UNROLL
      for (Index q = 0; q < 4; ++q) Lanes::store(entry(q, m), V{});
    }
    const Index end = nodes.start[element + Lanes::width];
    for (Index n = nodes.start[element]; n < end; ++n) {
      Lanes::prefetch(residual + nodes.id[n + Members::lookahead], 1);
      table[nodes.place[n]] += residual[nodes.id[n]];
      residual[nodes.id[n]] = Node<float>{};
    }

    std::array<std::array<V, 4>, 8> rows;
    for (Index q = 0; q < 4; ++q) {
      Moments<V> points;
      VOXFIT_UNROLL
      for (Index m = 0; m < moment_count; ++m) points[m] = Lanes::load(entry(q, m));
      interpolate_points<true>(points);
      VOXFIT_UNROLL
      for (Index k = 0; k < 8; ++k) rows[k][q] = points[moment_of(k, k)];
    }
    for (Index k = 0; k < 8; ++k)
      Lanes::add_nodes(sums.result, corners + blocked(element, k, 8), rows[k]);
  }
};

}  // namespace voxfit::kernels
