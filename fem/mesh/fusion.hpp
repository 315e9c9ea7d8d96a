// When a CPU's product first needs each part of a vector, and when it is done with it. A pass over
// that part can then go with the product, where a pass over the whole vector would fetch it again.
#pragma once

#include "fem/mesh/grouping.hpp"
#include "fem/mesh/schedule.hpp"

namespace voxfit::fem {

/// Whole blocks of a flat vector's entries.
struct Stretch {
  Index number, begin, size;
};

/// A pass over vectors, which a CPU calls from all its threads, with each stretch once.
using StretchPass = std::function<void(const Stretch&)>;

/// A flat vector cut into stretches, each of which belongs to one task or to none.
class Stretches {
 public:
  Stretches() = default;
  /// From each block's task, where `tasks` stands for none.
  Stretches(const std::vector<Id>& owners, Id tasks);

  Index count() const { return cuts_.size() - 1; }
  void of_task(Index task, const StretchPass& pass) const;
  void of_none(const StretchPass& pass) const { of_task(by_task_.size() - 1, pass); }

 private:
  std::vector<Id> cuts_;  ///< the block where each starts, and the last one ends
  Groups by_task_;
};

/// A stretch belongs to a task where no other of the same round touches it. A GPU has no tasks.
struct Fusion {
  Fusion() = default;
  Fusion(const VoxelOrder& order, Index node_count, const Halo& halo);

  Stretches first;  ///< by the first task to touch them
  Stretches last;   ///< by the last; but the halo is not done before the ranks have exchanged it
};

}  // namespace voxfit::fem
