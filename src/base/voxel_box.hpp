// Boxes of voxels, by their indices.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace voxfit {

/// Its indices may be negative, as those before a crop are.
struct VoxelBox {
  using Size = std::array<std::size_t, 3>;

  std::array<long, 3> first{};
  Size size{};

  bool operator==(const VoxelBox&) const = default;

  long end(std::size_t axis) const { return first[axis] + static_cast<long>(size[axis]); }
  std::size_t count() const { return size[0] * size[1] * size[2]; }

  /// The voxels that lie in `limit` too. There may be none.
  VoxelBox clipped(const VoxelBox& limit) const {
    VoxelBox box;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      box.first[axis] = std::max(first[axis], limit.first[axis]);
      box.size[axis] = std::max(std::min(end(axis), limit.end(axis)) - box.first[axis], 0L);
    }
    return box;
  }
  bool contains(const VoxelBox& other) const { return other.clipped(*this) == other; }

  /// With a margin on each side, as far as `limit` allows.
  VoxelBox grown(const Size& margin, const VoxelBox& limit) const {
    VoxelBox box = *this;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      box.first[axis] -= static_cast<long>(margin[axis]);
      box.size[axis] += 2 * margin[axis];
    }
    return box.clipped(limit);
  }

  /// With the same margin on every side, and no limit.
  VoxelBox padded(long margin) const {
    const auto both = static_cast<std::size_t>(2 * margin);
    return {{first[0] - margin, first[1] - margin, first[2] - margin},
            {size[0] + both, size[1] + both, size[2] + both}};
  }

  /// The same voxels, counted from the first of `outer`.
  VoxelBox within(const VoxelBox& outer) const {
    return {{first[0] - outer.first[0], first[1] - outer.first[1], first[2] - outer.first[2]},
            size};
  }

  /// The same rows, in `slices` slices from z on.
  VoxelBox at_slice(long z, std::size_t slices = 1) const {
    return {{first[0], first[1], z}, {size[0], size[1], slices}};
  }

  /// Where a voxel comes among the box's, if x runs fastest.
  std::size_t place_of(long x, long y, long z) const {
    return ((z - first[2]) * size[1] + (y - first[1])) * size[0] + (x - first[0]);
  }
};

}  // namespace voxfit
