#include "src/job/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>

namespace voxfit {

/// A device's share of the items that are left, by its speed. It gets none where the fastest device
/// would finish them all before this one had finished a granule.
Scheduler::Index Scheduler::pool_for(Index device, Index left) const {
  if (capacities_.size() == 1) return std::min(left, capacities_[0]);
  const double speed = speeds_[device];
  if (speed == 0) return std::min(left, granule_);
  const double fastest = std::ranges::max(speeds_);
  const double granules = std::ceil(static_cast<double>(left) / static_cast<double>(granule_));
  if (fastest > speed * (granules + 1)) return 0;
  double total = 0;
  for (const double other : speeds_) total += other > 0 ? other : fastest;
  const auto share = static_cast<Index>(std::max(1.0, std::round(granules * speed / total)));
  return std::min({left, share * granule_, capacities_[device]});
}

void Scheduler::deal(Index count, const Work& work) {
  std::mutex mutex;
  Index next = 0;
  std::exception_ptr failure;
  const auto serve = [&](Index device) {
    std::unique_lock lock(mutex);
    while (const Index pool = failure ? 0 : pool_for(device, count - next)) {
      const Index first = std::exchange(next, next + pool);
      lock.unlock();
      const auto start = now_();
      try {
        work(device, first, pool);
      } catch (...) {
        lock.lock();
        if (!failure) failure = std::current_exception();
        return;
      }
      const std::chrono::duration<double> taken = now_() - start;
      const double speed = static_cast<double>(pool) / std::max(taken.count(), 1e-9);
      lock.lock();
      speeds_[device] = speeds_[device] == 0 ? speed : (speeds_[device] + speed) / 2;
    }
  };
  // A device that has stood back may turn out to be the fastest, and find work left.
  while (next < count && !failure) {
    std::vector<std::jthread> helpers;
    for (Index device = 1; device < capacities_.size(); ++device)
      helpers.emplace_back(serve, device);
    serve(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace voxfit
