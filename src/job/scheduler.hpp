// Deals pools of work to devices by their measured speed, after the scheduling of GeRelion.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "fem/ranks/clock.hpp"

namespace voxfit {

class Scheduler {
 public:
  using Index = std::size_t;
  using Work = std::function<void(Index device, Index first, Index count)>;

  /// `capacities` are the most items that each device takes at a time. They and all pools but the
  /// last are multiples of `granule`.
  Scheduler(std::vector<Index> capacities, Index granule, fem::TimeSource now)
      : capacities_(std::move(capacities)),
        granule_(granule),
        now_(now),
        speeds_(capacities_.size()) {}

  /// Works off items 0 to count - 1, on a thread for each device. The first exception ends the
  /// dealing, and is thrown once every device has stopped.
  void deal(Index count, const Work& work);

 private:
  Index pool_for(Index device, Index left) const;

  std::vector<Index> capacities_;
  Index granule_;
  fem::TimeSource now_;
  std::vector<double> speeds_;  ///< items a second; 0 before the first pool
};

}  // namespace voxfit
