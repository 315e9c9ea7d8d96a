// A level's nodes in tiles, each of which a GPU's block sums in shared memory.
#pragma once

#include "fem/mesh/schedule.hpp"

namespace voxfit::fem {

/// An element's slot is its place in the list.
kernels::Schedule tile_nodes(kernels::Device& device, const VoxelList& voxels);
kernels::Schedule tile_nodes(kernels::Device& device, const CoarseList& elements);

}  // namespace voxfit::fem
