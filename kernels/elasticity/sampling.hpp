// A field's values at points.
#pragma once

#include "kernels/elasticity/voxel_element.hpp"

namespace voxfit::kernels {

/// A point in an element.
struct SamplePoint {
  std::array<Id, 4> edges;  ///< the first node of each edge along x; no_id on another rank
  Triple<double> local;     ///< from 0 to 1 across the element
  Id number;                ///< where its value goes
};

struct Interpolate {
  const SamplePoint* points;
  const Node<double>* field;
  Triple<double>* values;

  VOXFIT_INLINE void operator()(Index i) const {
    const auto [edges, local, number] = points[i];
    Node<double> sum{};
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) {
      double weight = 1;
      VOXFIT_UNROLL
      for (Index axis = 0; axis < 3; ++axis)
        weight *= (k & bit(axis)) != 0 ? local[axis] : 1 - local[axis];
      if (edges[0] != no_id) sum += weight * field[edges[k / 2] + k % 2];
    }
    values[number] = {sum[0], sum[1], sum[2]};
  }
};

}  // namespace voxfit::kernels
