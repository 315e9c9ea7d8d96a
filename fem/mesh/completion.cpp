#include "fem/mesh/completion.hpp"

#include <atomic>

namespace voxfit::fem {
namespace {

using kernels::block_size;

/// For each block, the task that is the last and the only one of its round to touch it. The number
/// of tasks stands for none.
std::vector<Id> last_tasks(const VoxelOrder& order, Index blocks, Id tasks) {
  const std::vector<Index>& rounds = order.schedule.round_start;
  const std::vector<Id> start = order.schedule.task_start.download();
  std::vector<Id> owner(blocks, tasks);
  const auto for_blocks = [&](Index task, const auto& visit) {
    for (Index i = 2 * Index{start[task]}, end = 2 * Index{start[task + 1]}; i < end; ++i) {
      const Id entry = order.edges[i].entry;
      visit(std::atomic_ref(owner[entry / block_size]));
      visit(std::atomic_ref(owner[(entry + entry_of(1, 0)) / block_size]));
    }
  };
  constexpr auto relaxed = std::memory_order_relaxed;
  for (Index round = 0; round + 1 < rounds.size(); ++round) {
    // Of the tasks that claim a block, all but one then find that they have lost it.
    const Index first = rounds[round];
    kernels::in_parallel(rounds[round + 1] - first, [&](Index i) {
      for_blocks(first + i, [task = static_cast<Id>(first + i)](std::atomic_ref<Id> own) {
        own.store(task, relaxed);
      });
    });
    kernels::in_parallel(rounds[round + 1] - first, [&](Index i) {
      for_blocks(first + i, [task = first + i, tasks](std::atomic_ref<Id> own) {
        if (own.load(relaxed) != task) own.store(tasks, relaxed);
      });
    });
  }
  return owner;
}

}  // namespace

Completion::Completion(const VoxelOrder& order, Index node_count, const Halo& halo) {
  const std::vector<Index>& rounds = order.schedule.round_start;
  const Id tasks = rounds.empty() ? 0 : rounds.back();
  const Index blocks = 4 * kernels::node_capacity(node_count) / block_size;
  std::vector<Id> owner = last_tasks(order, blocks, tasks);
  for (const Id node : halo.nodes()) owner[entry_of(node, 0) / block_size] = tasks;

  for (Id block = 0; block < blocks; ++block) {
    if (block == 0 || owner[block] != owner[block - 1]) cuts_.push_back(block);
  }
  ranges_ = group_by(cuts_.size(), tasks + 1, [&](Index range) { return owner[cuts_[range]]; });
  cuts_.push_back(blocks);
}

void Completion::after_task(Index task, const Visit& visit) const {
  for (const Id range : ranges_[task])
    visit(cuts_[range] * block_size, cuts_[range + 1] * block_size);
}

}  // namespace voxfit::fem
