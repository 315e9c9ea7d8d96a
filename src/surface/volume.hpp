// Boxes of voxels in single precision, and the scan that they are read from.
#pragma once

#include <functional>

#include "src/base/types.hpp"
#include "src/base/voxel_box.hpp"

namespace voxfit::surface {

using Size = Triple<Index>;

inline Index count_of(const Size& size) { return size[0] * size[1] * size[2]; }

/// By their indices in the crop.
using Box = VoxelBox;

struct Volume {
  Size size{};
  Eigen::ArrayXf values = {};  ///< x runs fastest

  /// Calls visit(position in `values`, position in the box) for each voxel of a box within it.
  template <class Visit>
  void for_voxels(const Box& box, const Visit& visit) const {
    for (Index z = 0; z < box.size[2]; ++z) {
      for (Index y = 0; y < box.size[1]; ++y) {
        const Index row = ((box.first[2] + z) * size[1] + box.first[1] + y) * size[0];
        for (Index x = 0; x < box.size[0]; ++x) visit(row + box.first[0] + x, Size{x, y, z});
      }
    }
  }
};

/// A scan, which is read a box at a time so that its size does not set the memory needed.
struct GreySource {
  Size size;      ///< of the crop
  Box image;      ///< all that can be read
  Point spacing;  ///< in mm
  std::function<Volume(const Box&)> greys;
  /// 1 where the two phases are to be looked for, and 0 elsewhere. Empty for everywhere.
  std::function<Volume(const Box&)> region = {};
};

/// Covers a crop with boxes of this edge.
std::vector<Box> tiles_of(const Size& size, Index edge);

}  // namespace voxfit::surface
