// Nodes are taken along x in columns of 5 x 5, until their elements fill a tile. In a solid that
// gives 6 x 6 x 7 elements, which is near a cube, and so near the fewest that are computed twice.
#include "fem/mesh/tiles.hpp"

#include <algorithm>

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {
namespace {

using kernels::tile_elements;

constexpr Index column_edge = 5;

/// The lists of a Schedule, with counts in place of starts.
struct TileLists {
  std::vector<Id> slot_counts, slots, node_counts, nodes, corner_counts;
  std::vector<std::uint16_t> corners;
};

/// Tiles `column_edge` planes of nodes. A corner is 8 times its element's place in the slab, plus
/// k.
template <class List>
class SlabTiler {
 public:
  SlabTiler(const List& list, Index slab)
      : list_(&list),
        lowest_(slab * column_edge),
        first_(first_from(std::max<Index>(lowest_, 1) - 1)),
        thread_of_(first_from(lowest_ + column_edge) - first_, no_id) {}

  TileLists run(const Cell& last_cell) {
    std::vector<Id> corners = corners_by_position(last_cell);
    for (auto begin = corners.begin(); begin != corners.end();) {
      // Coarse nodes may share a position.
      auto end = std::find_if(begin, corners.end(),
                              [&](Id corner) { return position(corner) != position(*begin); });
      const Id node = node_of(*begin);
      const auto here = [&](Id corner) { return node_of(corner) == node; };
      if (!std::all_of(begin, end, here)) end = std::stable_partition(begin, end, here);
      add_node({begin, end});
      begin = end;
    }
    close_tile();
    return std::move(lists_);
  }

 private:
  using NodeCorners = std::span<const Id>;

  Index first_from(Index z) const {
    const auto below = [&](const Cell& cell) { return cell[2] < z; };
    return std::ranges::partition_point(list_->cells, below) - list_->cells.begin();
  }
  Cell position(Id corner) const {
    return corner_of(list_->cells[first_ + corner / 8], corner % 8);
  }
  Id node_of(Id corner) const {
    return corner_node(list_->corners[first_ + corner / 8], corner % 8);
  }

  std::vector<Id> corners_by_position(const Cell& last_cell) const {
    const Index row = last_cell[0] + 2;
    const Index elsewhere =
        ((last_cell[1] + 1) / column_edge + 1) * row * column_edge * column_edge;
    Groups groups = group_by(8 * thread_of_.size(), elsewhere + 1, [&](Index corner) {
      const auto [x, y, z] = position(static_cast<Id>(corner));
      if (z < lowest_ || z >= lowest_ + column_edge) return elsewhere;
      return ((y / column_edge * row + x) * column_edge + z - lowest_) * column_edge +
             y % column_edge;
    });
    groups.items.resize(groups.start[elsewhere]);
    return std::move(groups.items);
  }

  void add_node(NodeCorners corners) {
    const auto is_new = [&](Id corner) { return thread_of_[corner / 8] == no_id; };
    if (elements_.size() + std::ranges::count_if(corners, is_new) > tile_elements) close_tile();
    if (corners.size() > tile_elements) return add_crowded_node(corners);
    for (const Id corner : corners) {
      if (std::exchange(thread_of_[corner / 8], 0) == no_id) elements_.push_back(corner / 8);
    }
    nodes_.emplace_back(node_of(corners[0]), corners);
  }

  /// Sorted, so that neighbouring threads read and write neighbouring memory.
  void close_tile() {
    if (nodes_.empty()) return;
    std::ranges::sort(elements_);
    std::ranges::sort(nodes_, {}, &std::pair<Id, NodeCorners>::first);
    for (Id thread = 0; thread < elements_.size(); ++thread) {
      thread_of_[elements_[thread]] = thread;
      lists_.slots.push_back(static_cast<Id>(first_ + elements_[thread]));
    }
    for (const auto& [node, corners] : nodes_) {
      list_node(node, corners.size());
      for (const Id corner : corners) list_corner(corner % 8, thread_of_[corner / 8]);
    }
    for (const Id element : elements_) thread_of_[element] = no_id;
    lists_.slot_counts.push_back(static_cast<Id>(elements_.size()));
    lists_.node_counts.push_back(static_cast<Id>(nodes_.size()));
    elements_.clear();
    nodes_.clear();
  }

  /// As where a plate meets hundreds of fibres in one cell. The node gets a tile of its own, and
  /// each thread several elements that have it at the same corner.
  void add_crowded_node(NodeCorners corners) {
    constexpr Index threads_a_corner = tile_elements / 8;
    const Index listed = lists_.corners.size();
    std::vector<Id> slots;
    std::array<Index, 8> seen{};
    for (const Id corner : corners) {
      const Index turn = seen[corner % 8] / threads_a_corner;
      const Index thread = corner % 8 * threads_a_corner + seen[corner % 8]++ % threads_a_corner;
      slots.resize(std::max(slots.size(), (turn + 1) * tile_elements), no_id);
      slots[turn * tile_elements + thread] = static_cast<Id>(first_ + corner / 8);
      if (turn == 0) list_corner(corner % 8, thread);
    }
    list_node(node_of(corners[0]), lists_.corners.size() - listed);
    lists_.slots.insert(lists_.slots.end(), slots.begin(), slots.end());
    lists_.slot_counts.push_back(static_cast<Id>(slots.size()));
    lists_.node_counts.push_back(1);
  }

  void list_node(Id node, Index corner_count) {
    lists_.nodes.push_back(node);
    lists_.corner_counts.push_back(static_cast<Id>(corner_count));
  }
  void list_corner(Index k, Index thread) {
    lists_.corners.push_back(static_cast<std::uint16_t>(k * tile_elements + thread));
  }

  const List* list_;
  Index lowest_;               ///< plane of nodes
  Index first_;                ///< element
  std::vector<Id> thread_of_;  ///< for each element of the slab; no_id outside the open tile
  std::vector<Id> elements_;   ///< of the open tile
  std::vector<std::pair<Id, NodeCorners>> nodes_;
  TileLists lists_;
};

template <class List>
kernels::Schedule tile_slabs(kernels::Device& device, const List& list) {
  const Cell last_cell = extent(list.cells)[1];
  std::vector<TileLists> slabs((last_cell[2] + 1) / column_edge + 1);
  kernels::in_parallel(slabs.size(),
                       [&](Index slab) { slabs[slab] = SlabTiler(list, slab).run(last_cell); });

  const auto joined = [&]<class T>(std::vector<T> TileLists::*member, std::vector<T> all = {}) {
    for (TileLists& slab : slabs) {
      const std::vector<T> own = std::move(slab.*member);
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  };
  const auto starts = [&](std::vector<Id> TileLists::*counts) {
    std::vector<Id> all = joined(counts, {0});
    if (std::reduce(all.begin(), all.end(), Index{0}) >= no_id)
      throw ModelError("the model has too many elements for one GPU; use several ranks");
    std::partial_sum(all.begin(), all.end(), all.begin());
    return kernels::Buffer<Id>(device, all);
  };
  kernels::Schedule schedule;
  schedule.slot_start = starts(&TileLists::slot_counts);
  schedule.slots = {device, joined(&TileLists::slots)};
  schedule.node_start = starts(&TileLists::node_counts);
  schedule.nodes = {device, joined(&TileLists::nodes)};
  schedule.corner_start = starts(&TileLists::corner_counts);
  schedule.corners = {device, joined(&TileLists::corners)};
  return schedule;
}

}  // namespace

kernels::Schedule tile_nodes(kernels::Device& device, const VoxelList& voxels) {
  return tile_slabs(device, voxels);
}

kernels::Schedule tile_nodes(kernels::Device& device, const CoarseList& elements) {
  return tile_slabs(device, elements);
}

}  // namespace voxfit::fem
