// When a CPU's product is done with each part of a vector. A pass over that part can then follow
// while it is in the cache, where a pass over the whole vector would fetch it again.
#pragma once

#include "fem/mesh/grouping.hpp"
#include "fem/mesh/schedule.hpp"

namespace voxfit::fem {

/// Ranges of a flat vector's entries, in whole blocks, which together make it up.
class Completion {
 public:
  using Visit = std::function<void(Index begin, Index end)>;

  Completion() = default;
  /// The nodes of the halo are not done before the ranks have exchanged them. A GPU has no tasks.
  Completion(const VoxelOrder& order, Index node_count, const Halo& halo);

  /// Those that no later task touches, nor another of this one's round.
  void after_task(Index task, const Visit& visit) const;
  /// All others.
  void after_all(const Visit& visit) const { after_task(ranges_.size() - 1, visit); }

 private:
  std::vector<Id> cuts_;  ///< where each range starts, and the last one ends
  Groups ranges_;         ///< of each task, and then the others
};

}  // namespace voxfit::fem
