#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace voxfit {

/// Receives a line about the work in hand, many times a second. It may throw to stop the work.
using Progress = std::function<void(const std::string&)>;

inline void no_progress(const std::string& /*line*/) {}

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  /// The seconds so far, and a new start.
  double lap() {
    const double elapsed = seconds();
    start_ = Clock::now();
    return elapsed;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace voxfit
