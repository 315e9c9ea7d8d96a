#include "fem/mesh/schedule.hpp"

#include <algorithm>

#include "fem/mesh/grouping.hpp"
#include "fem/mesh/tiles.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using kernels::bit;
using kernels::block_size;

constexpr Index parity_colours = 8;
constexpr Index run_length = 4;

/// Patch edges are 2^shift cells.
struct Patches {
  Triple<Index> shift;
  Cell last_cell;

  Index along(Index axis) const { return (Index{last_cell[axis]} >> shift[axis]) + 1; }
  Index count() const { return along(0) * along(1) * along(2); }
  Index colour(const Cell& cell) const {
    return (cell[0] >> shift[0] & 1) + (cell[1] >> shift[1] & 1) * 2 +
           (cell[2] >> shift[2] & 1) * 4;
  }
  /// Sorts by colour, and then by patch.
  Index key(const Cell& cell) const {
    return ((colour(cell) * along(2) + (cell[2] >> shift[2])) * along(1) + (cell[1] >> shift[1])) *
               along(0) +
           (cell[0] >> shift[0]);
  }
  /// Whether the node lies between the cell's patch and the next ones of its colour.
  bool may_touch(const Cell& cell, const Cell& node) const {
    for (Index axis = 0; axis < 3; ++axis) {
      const int apart = (node[axis] >> shift[axis]) - (cell[axis] >> shift[axis]);
      if (apart < 0 || apart > 1) return false;
    }
    return true;
  }
};

/// Slabs of whole rows stream best. They are halved until there are enough for many threads, or too
/// few elements in each.
Patches cpu_patches(const std::vector<Cell>& cells) {
  Patches patches{{16, 8, 5}, extent(cells)[1]};
  auto& shift = patches.shift;
  while (patches.count() < std::max<Index>(32, cells.size() / 40000) &&
         cells.size() > 256 * patches.count()) {
    const Index across = shift[2] + 5 >= shift[1] && shift[2] > 0 ? 2 : 1;
    const bool long_rows = std::min<Index>(patches.last_cell[0], bit(shift[0])) >> shift[1] > 16;
    const Index axis = long_rows && shift[0] > 6 ? 0 : across;
    if (shift[axis] == 0) break;
    --shift[axis];
  }
  return patches;
}

/// Each group is a task, and `keys_a_round` of them are a round. An item fills `item_slots` slots.
ElementOrder order_tasks(kernels::Device& device, const Groups& groups, Index keys_a_round,
                         Index item_slots) {
  ElementOrder order;
  order.elements.reserve(groups.items.size() + block_size * keys_a_round);
  std::vector<Id> task_start{0};
  auto& rounds = order.schedule.round_start;
  for (Index key = 0; key < groups.size(); ++key) {
    if (key % keys_a_round == 0) rounds.push_back(task_start.size() - 1);
    if (groups[key].empty()) continue;
    order.elements.insert(order.elements.end(), groups[key].begin(), groups[key].end());
    const Index slots = kernels::padded(order.elements.size() * item_slots);
    order.elements.resize(slots / item_slots, no_id);
    task_start.push_back(static_cast<Id>(slots));
  }
  rounds.push_back(task_start.size() - 1);
  rounds.erase(std::unique(rounds.begin(), rounds.end()), rounds.end());
  order.schedule.task_start = {device, task_start};
  return order;
}

/// The first element of each run, and the end of the last.
std::vector<Id> find_short_runs(const std::vector<Cell>& cells) {
  std::vector<Id> first{0};
  first.reserve(cells.size() / 3);
  for (Id e = 1; e < cells.size(); ++e) {
    if (e - first.back() == run_length || sort_key(cells[e]) != sort_key(cells[e - 1]) + 1)
      first.push_back(e);
  }
  first.push_back(static_cast<Id>(cells.size()));
  return first;
}

VoxelOrder order_runs(kernels::Device& device, const VoxelList& voxels,
                      const std::vector<Cell>& nodes) {
  const Patches patches = cpu_patches(voxels.cells);
  const std::vector<Id> first = find_short_runs(voxels.cells);
  // A short run adds zeros to the nodes that follow it. Where one of those may be another thread's,
  // the run goes to a last round of one task.
  const Index last_key = parity_colours * patches.count();
  std::vector<Id> keys(first.size() - 1);
  kernels::in_parallel(keys.size(), [&](Index run) {
    const Cell& cell = voxels.cells[first[run]];
    bool safe = true;
    for (Index j = first[run + 1] - first[run] + 1; j <= run_length; ++j) {
      for (const Index edge : voxels.corners[first[run]]) {
        safe &= edge + j < nodes.size() && patches.may_touch(cell, nodes[edge + j]);
      }
    }
    keys[run] = static_cast<Id>(safe ? patches.key(cell) : last_key);
  });
  ElementOrder runs =
      order_tasks(device, group_by(keys.size(), last_key + 1, [&](Index run) { return keys[run]; }),
                  patches.count(), run_length);

  const Index slots = runs.elements.size() * run_length;
  VoxelOrder order{{std::move(runs.schedule), std::vector<Id>(slots, no_id)},
                   std::vector<NodeRef>(slots + kernels::lookahead * block_size)};
  kernels::in_parallel(runs.elements.size(), [&](Index place) {
    const Index slot = place / 4 * block_size + place % 4;
    const bool padding = runs.elements[place] == no_id;
    const Id run = runs.elements[padding ? place / 4 * 4 : place];
    for (Index j = 0; j < 4; ++j) {
      order.edges[slot + 4 * j] = NodeRef(voxels.corners[first[run]][j]);
      if (!padding && first[run] + j < first[run + 1])
        order.elements[slot + 4 * j] = first[run] + j;
    }
  });
  return order;
}

}  // namespace

std::vector<NodeRef> blocked_edges(const std::vector<std::array<Id, 4>>& x_edges,
                                   const std::vector<Id>& elements) {
  return blocked_ids(elements, 4, [&](Id element, Index edge) { return x_edges[element][edge]; });
}

std::vector<Id> in_own_order(Index count) {
  std::vector<Id> elements(kernels::padded(count), no_id);
  std::iota(elements.begin(), elements.begin() + static_cast<std::ptrdiff_t>(count), 0);
  return elements;
}

VoxelOrder order_voxels(kernels::Device& device, const VoxelList& voxels,
                        const std::vector<Cell>& nodes) {
  if (!device.is_gpu()) return order_runs(device, voxels, nodes);
  VoxelOrder order{{tile_nodes(device, voxels), in_own_order(voxels.cells.size())}, {}};
  order.edges = blocked_edges(voxels.corners, order.elements);
  return order;
}

ElementOrder order_coarse_elements(kernels::Device& device, const CoarseList& elements) {
  const std::vector<Cell>& cells = elements.cells;
  if (device.is_gpu()) return {tile_nodes(device, elements), in_own_order(cells.size())};
  const Patches patches = cpu_patches(cells);
  return order_tasks(device,
                     group_by(cells.size(), parity_colours * patches.count(),
                              [&](Index e) { return patches.key(cells[e]); }),
                     patches.count(), 1);
}

}  // namespace voxfit::fem
