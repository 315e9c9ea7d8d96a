// The order in which a device takes a level's elements.
#pragma once

#include "fem/mesh/mesh.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {

/// On a CPU the box is cut into patches of rows, coloured by the parity of their indices: patches
/// of one colour do not touch. A GPU takes the elements as they are, in tiles. Nothing depends on
/// the number of threads.
struct ElementOrder {
  kernels::Schedule schedule;
  std::vector<Id> elements;  ///< for each slot on the device; no_id for padding
};

struct VoxelOrder : ElementOrder {
  std::vector<NodeRef> edges;  ///< as kernels::Voxels takes them
};

/// The elements of a level. `cells` is sorted, and on a coarse level it may repeat.
template <class Corners>
struct ElementList {
  const std::vector<Cell>& cells;
  const std::vector<Corners>& corners;
};

/// With the first node of each edge along x, as in Mesh.
using VoxelList = ElementList<std::array<Id, 4>>;
using CoarseList = ElementList<std::array<Id, 8>>;

inline Id corner_node(const std::array<Id, 4>& x_edges, Index k) {
  return x_edges[k / 2] + static_cast<Id>(k % 2);
}
inline Id corner_node(const std::array<Id, 8>& corners, Index k) { return corners[k]; }

VoxelOrder order_voxels(kernels::Device& device, const VoxelList& voxels);
/// `paired` is as in kernels::AnyCell.
ElementOrder order_coarse_elements(kernels::Device& device, const CoarseList& elements,
                                   bool paired);

/// Lays out the nodes value_of(element, field) for kernels::blocked. Padding repeats the first
/// element of its block, so that it adds its zeros to nodes of its own task.
template <class ValueOf>
std::vector<NodeRef> blocked_ids(const std::vector<Id>& elements, Index fields,
                                 const ValueOf& value_of) {
  using kernels::block_size;
  std::vector<NodeRef> values(elements.size() * fields);
  kernels::in_parallel(elements.size(), [&](Index slot) {
    const Id element = elements[elements[slot] == no_id ? slot / block_size * block_size : slot];
    for (Index field = 0; field < fields; ++field) {
      values[kernels::blocked(slot, field, fields)] = NodeRef(value_of(element, field));
    }
  });
  return values;
}

/// The same for the first nodes of the voxels' four edges along x.
std::vector<NodeRef> blocked_edges(const std::vector<std::array<Id, 4>>& x_edges,
                                   const std::vector<Id>& elements);

/// 0 to count - 1, and padding.
std::vector<Id> in_own_order(Index count);

}  // namespace voxfit::fem
