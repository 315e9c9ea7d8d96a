#include "fem/schedule.hpp"

#include <algorithm>

#include "fem/grouping.hpp"

namespace voxfit::fem {
namespace {

constexpr Index colours = 8;

/// Patch edges are 2^shift cells.
struct Patches {
  Triple<Index> shift;
  Cell last_cell;

  Index along(Index axis) const { return (Index{last_cell[axis]} >> shift[axis]) + 1; }
  Index count() const { return along(0) * along(1) * along(2); }
  Index index(const Cell& cell) const {
    return ((cell[2] >> shift[2]) * along(1) + (cell[1] >> shift[1])) * along(0) +
           (cell[0] >> shift[0]);
  }
  Index colour(const Cell& cell) const {
    return (cell[0] >> shift[0] & 1) + (cell[1] >> shift[1] & 1) * 2 +
           (cell[2] >> shift[2] & 1) * 4;
  }
};

/// Large patches load each node about once, and long rows stream well. They are halved until
/// there are enough for many threads, or too few elements in each.
Patches cpu_patches(const std::vector<Cell>& cells) {
  Patches patches{{16, 5, 5}, extent(cells)[1]};
  auto& shift = patches.shift;
  while (patches.count() < 128 && cells.size() > 512 * patches.count()) {
    const Index across = shift[2] >= shift[1] ? 2 : 1;
    const bool long_rows = patches.last_cell[0] >> (shift[across] + 4) > 0;
    const Index axis = long_rows && shift[0] > shift[across] + 4 ? 0 : across;
    if (shift[axis] == 0) break;
    --shift[axis];
  }
  return patches;
}

}  // namespace

ElementOrder order_elements(kernels::Device& device, const std::vector<Cell>& cells) {
  const bool gpu = device.is_gpu();
  const Patches patches = gpu ? Patches{{0, 0, 0}, extent(cells)[1]} : cpu_patches(cells);
  // Equal cells are neighbours already, so a GPU's elements only need sorting by colour.
  const Index keys_a_colour = gpu ? 1 : patches.count();
  const Groups sorted = group_by(cells.size(), colours * keys_a_colour, [&](Index e) {
    return patches.colour(cells[e]) * keys_a_colour + (gpu ? 0 : patches.index(cells[e]));
  });

  ElementOrder order;
  order.elements.reserve(cells.size() + kernels::block_size * keys_a_colour);
  std::vector<Id> task_start{0};
  const auto end_task = [&] {
    if (!gpu) order.elements.resize(kernels::padded(order.elements.size()), no_id);
    task_start.push_back(static_cast<Id>(order.elements.size()));
  };
  for (Index key = 0; key < sorted.size(); ++key) {
    if (key % keys_a_colour == 0) order.schedule.round_start.push_back(task_start.size() - 1);
    const auto group = sorted[key];
    for (Index i = 0; i < group.size(); ++i) {
      order.elements.push_back(group[i]);
      if (i + 1 == group.size() || (gpu && cells[group[i + 1]] != cells[group[i]])) end_task();
    }
  }
  auto& rounds = order.schedule.round_start;
  rounds.push_back(task_start.size() - 1);
  rounds.erase(std::unique(rounds.begin(), rounds.end()), rounds.end());
  order.elements.resize(kernels::padded(order.elements.size()), no_id);
  order.schedule.task_start = {device, task_start};
  return order;
}

}  // namespace voxfit::fem
