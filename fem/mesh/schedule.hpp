// The order in which a device takes a level's elements.
#pragma once

#include "fem/mesh/mesh.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {

/// On a CPU the box is cut into patches of rows, coloured by the parity of their indices: patches
/// of one colour do not touch. Nothing depends on the number of threads.
struct ElementOrder {
  kernels::Schedule schedule;
  std::vector<Id> elements;  ///< for each slot on the device; no_id for padding
};

struct VoxelOrder : ElementOrder {
  std::vector<NodeRef> edges;  ///< as kernels::Voxels takes them
};

/// A GPU takes voxels in eight colours.
VoxelOrder order_voxels(kernels::Device& device, const Mesh& mesh);

/// A GPU takes coarse elements all at once, so they must add to slots of their own. `cells` is
/// sorted, and may repeat.
ElementOrder order_coarse_elements(kernels::Device& device, const std::vector<Cell>& cells);

/// Lays out the nodes value_of(element, field) for kernels::blocked, with room for the lookahead.
/// Padding repeats the first element of its block, so that it adds its zeros to nodes of its own
/// task.
template <class ValueOf>
std::vector<NodeRef> blocked_ids(const std::vector<Id>& elements, Index fields,
                                 const ValueOf& value_of) {
  using kernels::block_size;
  std::vector<NodeRef> values((elements.size() + kernels::lookahead * block_size) * fields);
  kernels::in_parallel(elements.size(), [&](Index slot) {
    const Id element = elements[elements[slot] == no_id ? slot / block_size * block_size : slot];
    for (Index field = 0; field < fields; ++field) {
      values[kernels::blocked(slot, field, fields)] = NodeRef(value_of(element, field));
    }
  });
  return values;
}

/// The same for the first nodes of the voxels' four edges along x.
std::vector<NodeRef> blocked_edges(const Mesh& mesh, const std::vector<Id>& elements);

}  // namespace voxfit::fem
