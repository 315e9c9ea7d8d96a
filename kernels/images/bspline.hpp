// A scan as a smooth function of position: its voxels are the coefficients of a cubic B-spline.
//
// That smooths it by a sigma of 0.58 voxel. The spline that passes through the voxels would keep
// their finest detail, which aliasing ties to the grid and which pulls a correlation towards half
// voxels (Schreier et al. 2000, Pan 2013).
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// A position in voxels, or four neighbours in a row.
using Float4 = Node<float>;

VOXFIT_INLINE Float4 four_from(const float* first) {
  return Float4{{first[0], first[1], first[2], first[3]}};
}
VOXFIT_INLINE float sum_of(const Float4& a) { return (a[0] + a[1]) + (a[2] + a[3]); }

/// Of the coefficients at -1, 0, 1 and 2, for a position from 0 to 1.
VOXFIT_INLINE Float4 spline_weights(float t) {
  constexpr float sixth = 1.0F / 6;
  return t * (t * (t * Float4{{-sixth, 0.5F, -0.5F, sixth}} + Float4{{0.5F, -1, 0.5F, 0}}) +
              Float4{{-0.5F, 0, 0.5F, 0}}) +
         Float4{{sixth, 4 * sixth, sixth, 0}};
}

/// A box of a scan, with at least four voxels each way.
struct SplineBox {
  const float* values;
  Triple<int> size;

  VOXFIT_INLINE const float* row(int x, int y, int z) const {
    return values + (static_cast<long>(z) * size[1] + y) * size[0] + x;
  }

  /// Within a voxel of the box's sides, and beyond, the value means nothing.
  VOXFIT_INLINE float at(const Float4& position) const {
    Triple<int> first{};
    Triple<Float4> weights{};
    VOXFIT_UNROLL
    for (Index axis = 0; axis < 3; ++axis) {
      const auto whole = static_cast<int>(position[axis]);
      weights[axis] = spline_weights(position[axis] - static_cast<float>(whole));
      first[axis] = std::max(std::min(whole, size[axis] - 3), 1) - 1;
    }
    const float* corner = row(first[0], first[1], first[2]);
    const long pitch = size[0];
    auto sum = Float4{{-0.0F, -0.0F, -0.0F, -0.0F}};
    VOXFIT_UNROLL
    for (int k = 0; k < 4; ++k, corner += pitch * size[1]) {
      sum += weights[2][k] *
             (weights[1][0] * four_from(corner) + weights[1][1] * four_from(corner + pitch) +
              weights[1][2] * four_from(corner + 2 * pitch) +
              weights[1][3] * four_from(corner + 3 * pitch));
    }
    return sum_of(sum * weights[0]);
  }
};

/// The gradient and then the value at each voxel. The value is NaN outside the mask.
struct Differentiate {
  static constexpr int margin = 2;  ///< of `scan`, around the voxels
  SplineBox scan;
  const Id* mask;  ///< no_id outside
  Float4* texture;

  VOXFIT_INLINE void operator()(Index row) const {
    const int width = scan.size[0] - 2 * margin;
    const int height = scan.size[1] - 2 * margin;
    const int y = static_cast<int>(row) % height + margin;
    const int z = static_cast<int>(row) / height + margin;
    const Float4 mean = spline_weights(0);
    const Float4 slope{{-0.5F, 0, 0.5F, 0}};
    for (int x = 0; x < width; ++x) {
      Float4 plain{};
      Float4 by_y{};
      Float4 by_z{};
      VOXFIT_UNROLL
      for (int i = 0; i < 9; ++i) {
        const Float4 four = four_from(scan.row(x + margin - 1, y + i % 3 - 1, z + i / 3 - 1));
        plain += (mean[i % 3] * mean[i / 3]) * four;
        by_y += (slope[i % 3] * mean[i / 3]) * four;
        by_z += (mean[i % 3] * slope[i / 3]) * four;
      }
      const Index voxel = row * width + x;
      texture[voxel] = Float4{{sum_of(plain * slope), sum_of(by_y * mean), sum_of(by_z * mean),
                               mask[voxel] == no_id ? NAN : sum_of(plain * mean)}};
    }
  }
};

/// An affine map from the reference scan to the deformed one, in voxels.
struct Warp {
  Float4 centre;         ///< where a window's centre goes
  Triple<Float4> steps;  ///< what a step along each axis becomes

  VOXFIT_INLINE Float4 operator()(int x, int y, int z) const {
    return centre + static_cast<float>(z) * steps[2] + static_cast<float>(y) * steps[1] +
           static_cast<float>(x) * steps[0];
  }
};

/// The positions in a SplineBox whose values the scan really has.
struct Bounds {
  Float4 low, high;

  VOXFIT_INLINE bool hold(const Float4& at) const {
    return at[0] >= low[0] && at[1] >= low[1] && at[2] >= low[2] && at[0] <= high[0] &&
           at[1] <= high[1] && at[2] <= high[2];
  }
};

/// The deformed scan at the voxels of cubes, each with a warp from its first voxel. NaN beyond it.
struct WarpCubes {
  SplineBox scan;
  Bounds bounds;
  const Warp* warps;
  int edge;
  float* greys;

  VOXFIT_INLINE void operator()(Index row) const {
    const Warp warp = warps[row / edge / edge];
    for (int x = 0; x < edge; ++x) {
      const Float4 at = warp(x, static_cast<int>(row % edge), static_cast<int>(row / edge % edge));
      greys[row * edge + x] = bounds.hold(at) ? scan.at(at) : NAN;
    }
  }
};

}  // namespace voxfit::kernels
