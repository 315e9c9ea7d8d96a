// Between a field and positions: its values at points, and an affine one.
#pragma once

#include "kernels/elasticity/voxel_element.hpp"

namespace voxfit::kernels {

/// A point in an element.
struct SamplePoint {
  std::array<Id, 4> edges;  ///< the first node of each edge along x; no_id on another rank
  Triple<double> local;     ///< from 0 to 1 across the element
};

struct Interpolate {
  const SamplePoint* points;
  const Node<double>* field;
  Triple<double>* values;

  VOXFIT_INLINE void operator()(Index i) const {
    const auto [edges, local] = points[i];
    Node<double> sum{};
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      double weight = 1;
      VOXFIT_UNROLL
      for (Index axis = 0; axis < 3; ++axis)
        weight *= (k & bit(axis)) != 0 ? local[axis] : 1 - local[axis];
      if (edges[0] != no_id) sum += weight * field[edges[k / 2] + k % 2];
    }
    values[i] = {sum[0], sum[1], sum[2]};
  }
};

/// field = offset + slopes * position
struct AffineField {
  const Triple<std::uint16_t>* positions;
  Node<double> offset;
  Triple<Node<double>> slopes;
  Node<double>* field;

  VOXFIT_INLINE void operator()(Index node) const {
    const auto [x, y, z] = positions[node];
    field[node] = offset + x * slopes[0] + y * slopes[1] + z * slopes[2];
  }
};

}  // namespace voxfit::kernels
