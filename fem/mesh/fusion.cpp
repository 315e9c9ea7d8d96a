#include "fem/mesh/fusion.hpp"

#include <algorithm>
#include <ranges>

namespace voxfit::fem {
namespace {

using kernels::block_size;

std::vector<Id> blocks_at(std::span<const NodeRef> edges) {
  const auto [low, high] = std::ranges::minmax(edges | std::views::transform(&NodeRef::entry));
  const Id first = low / block_size;
  std::vector<std::uint8_t> touched(high / block_size + 2 - first);
  for (const NodeRef edge : edges) {
    touched[edge.entry / block_size - first] = 1;
    touched[(edge.entry + entry_of(1, 0)) / block_size - first] = 1;
  }
  std::vector<Id> blocks;
  for (Id i = 0; i < touched.size(); ++i) {
    if (touched[i] != 0) blocks.push_back(first + i);
  }
  return blocks;
}

/// Gives each block that the round touches to its only task there, or to none.
void claim(const std::vector<std::vector<Id>>& blocks, Index begin, Index end,
           std::vector<Id>& owners) {
  for (Index task = begin; task < end; ++task) {
    for (const Id block : blocks[task]) owners[block] = static_cast<Id>(task);
  }
  for (Index task = begin; task < end; ++task) {
    for (const Id block : blocks[task]) {
      if (owners[block] != task) owners[block] = static_cast<Id>(blocks.size());
    }
  }
}

}  // namespace

Stretches::Stretches(const std::vector<Id>& owners, Id tasks) {
  for (Id block = 0; block < owners.size(); ++block) {
    if (block == 0 || owners[block] != owners[block - 1]) cuts_.push_back(block);
  }
  by_task_ = group_by(cuts_.size(), tasks + 1, [&](Index i) { return owners[cuts_[i]]; });
  cuts_.push_back(owners.size());
}

void Stretches::of_task(Index task, const StretchPass& pass) const {
  for (const Id i : by_task_[task])
    pass({i, cuts_[i] * block_size, (cuts_[i + 1] - cuts_[i]) * block_size});
}

Fusion::Fusion(const VoxelOrder& order, Index node_count, const Halo& halo) {
  const std::vector<Index>& rounds = order.schedule.round_start;
  const Id tasks = rounds.empty() ? 0 : rounds.back();
  const std::vector<Id> start = order.schedule.task_start.download();
  std::vector<std::vector<Id>> blocks(tasks);
  kernels::in_parallel(tasks, [&](Index task) {
    blocks[task] = blocks_at(
        std::span(order.edges).first(2 * Index{start[task + 1]}).subspan(2 * Index{start[task]}));
  });

  std::vector<Id> owners(4 * kernels::node_capacity(node_count) / block_size, tasks);
  for (Index end = rounds.size(); end-- > 1;) claim(blocks, rounds[end - 1], rounds[end], owners);
  first = {owners, tasks};
  for (Index end = 1; end < rounds.size(); ++end)
    claim(blocks, rounds[end - 1], rounds[end], owners);
  for (const Id node : halo.nodes()) owners[entry_of(node, 0) / block_size] = tasks;
  last = {owners, tasks};
}

}  // namespace voxfit::fem
