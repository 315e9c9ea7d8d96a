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
constexpr Index streams = 4;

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

/// The elements of each patch that has any, and where each colour starts among those.
struct Tasks {
  Groups elements;
  std::vector<Index> round_start;
};

Tasks find_tasks(const std::vector<Cell>& cells) {
  const Patches patches = cpu_patches(cells);
  Tasks tasks{group_by(cells.size(), parity_colours * patches.count(),
                       [&](Index e) { return patches.key(cells[e]); }),
              {}};
  std::vector<Id> start{0};
  for (Index key = 0; key < tasks.elements.size(); ++key) {
    if (key % patches.count() == 0) tasks.round_start.push_back(start.size() - 1);
    if (!tasks.elements[key].empty()) start.push_back(tasks.elements.start[key + 1]);
  }
  auto& rounds = tasks.round_start;
  rounds.push_back(start.size() - 1);
  rounds.erase(std::unique(rounds.begin(), rounds.end()), rounds.end());
  tasks.elements.start = std::move(start);
  return tasks;
}

/// Makes room for the slots that each task needs, in whole blocks. Returns where each starts.
template <class SlotsOf>
std::vector<Id> place_tasks(kernels::Device& device, const Tasks& tasks, const SlotsOf& slots_of,
                            ElementOrder& order) {
  std::vector<Id> start(tasks.elements.size() + 1);
  kernels::in_parallel(tasks.elements.size(), [&](Index task) {
    start[task + 1] = static_cast<Id>(kernels::padded(slots_of(tasks.elements[task])));
  });
  std::partial_sum(start.begin(), start.end(), start.begin());
  order.schedule.round_start = tasks.round_start;
  order.schedule.task_start = {device, start};
  order.elements.assign(start.back(), no_id);
  return start;
}

/// Whether the voxel after the i-th lies between that and the next, and so needs no pair of faces.
bool is_bridged(const std::vector<Cell>& cells, std::span<const Id> voxels, Index i) {
  return i + 2 < voxels.size() && sort_key(cells[voxels[i + 2]]) == sort_key(cells[voxels[i]]) + 2;
}

/// A stream's end may cost the next stream one more pair.
Index most_pairs(const std::vector<Cell>& cells, std::span<const Id> voxels) {
  Index pairs = streams - 1;
  for (Index i = 0; i < voxels.size(); ++pairs) i += is_bridged(cells, voxels, i) ? 2 : 1;
  return pairs;
}

/// Padding repeats the last pair, and so adds its zeros to nodes of its own task.
void fill_streams(const VoxelList& list, std::span<const Id> voxels, Index begin, Index end,
                  VoxelOrder& order) {
  Index i = 0;
  for (Index q = 0; q < streams; ++q) {
    for (Index slot = begin; slot < end; slot += 2 * streams) {
      const auto& edges = list.corners[voxels[std::min(i, voxels.size() - 1)]];
      for (Index k = 0; k < 4; ++k) order.edges[2 * slot + streams * k + q] = NodeRef(edges[k]);
      const bool bridged = slot + 2 * streams < end && is_bridged(list.cells, voxels, i);
      if (i < voxels.size()) order.elements[slot + q] = voxels[i++];
      if (bridged) order.elements[slot + streams + q] = voxels[i++];
    }
  }
}

VoxelOrder order_streams(kernels::Device& device, const VoxelList& list) {
  const Tasks tasks = find_tasks(list.cells);
  VoxelOrder order;
  const std::vector<Id> start = place_tasks(
      device, tasks, [&](std::span<const Id> own) { return 2 * most_pairs(list.cells, own); },
      order);
  order.edges.resize(2 * (start.back() + kernels::lookahead * block_size));
  kernels::in_parallel(tasks.elements.size(), [&](Index task) {
    fill_streams(list, tasks.elements[task], start[task], start[task + 1], order);
  });
  return order;
}

enum Kind : Index { even_pairs, odd_pairs, unpaired, row_end, kinds };

/// Makes whole blocks of the elements of one kind, and otherwise keeps their order.
template <class KindOf>
void fill_blocks(std::span<const Id> elements, const KindOf& kind_of,
                 std::vector<Id>::iterator slot) {
  std::array<std::vector<Id>, kinds> waiting;
  for (const Id element : elements) {
    std::vector<Id>& alike = waiting[kind_of(element)];
    alike.push_back(element);
    if (alike.size() < block_size) continue;
    slot = std::ranges::copy(alike, slot).out;
    alike.clear();
  }
  for (const std::vector<Id>& rest : waiting) slot = std::ranges::copy(rest, slot).out;
}

/// As kernels::Cells::has_pairs asks of a whole pack.
bool has_pairs(const std::array<Id, 8>& nodes) {
  return nodes[0] + 1 == nodes[1] && nodes[2] + 1 == nodes[3] && nodes[4] + 1 == nodes[5] &&
         nodes[6] + 1 == nodes[7];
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

VoxelOrder order_voxels(kernels::Device& device, const VoxelList& voxels) {
  if (!device.is_gpu()) return order_streams(device, voxels);
  VoxelOrder order{{tile_nodes(device, voxels), in_own_order(voxels.cells.size())}, {}};
  order.edges = blocked_edges(voxels.corners, order.elements);
  return order;
}

ElementOrder order_coarse_elements(kernels::Device& device, const CoarseList& elements,
                                   bool paired) {
  const std::vector<Cell>& cells = elements.cells;
  if (device.is_gpu()) return {tile_nodes(device, elements), in_own_order(cells.size())};
  const Tasks tasks = find_tasks(cells);
  ElementOrder order;
  const std::vector<Id> start = place_tasks(device, tasks, std::ranges::size, order);
  const auto ends = extent(cells);
  const auto kind_of = [&](Id e) {
    // Supports at the ends of the rows would put springs into most blocks.
    if (cells[e][0] == ends[0][0] || cells[e][0] == ends[1][0]) return row_end;
    if (!paired || !has_pairs(elements.corners[e])) return unpaired;
    // A load that overlaps half of a recent store must wait for it.
    return cells[e][0] % 2 == 0 ? even_pairs : odd_pairs;
  };
  kernels::in_parallel(tasks.elements.size(), [&](Index task) {
    fill_blocks(tasks.elements[task], kind_of, order.elements.begin() + start[task]);
  });
  return order;
}

}  // namespace voxfit::fem
