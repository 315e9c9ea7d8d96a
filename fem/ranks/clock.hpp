// The time, for code whose decisions depend on it. Such code takes a TimeSource, so that a test can
// pass it a clock of its own.
#pragma once

#include <chrono>

namespace voxfit::fem {

using Clock = std::chrono::steady_clock;
using TimeSource = Clock::time_point (*)();

inline Clock::time_point real_time() { return Clock::now(); }

}  // namespace voxfit::fem
