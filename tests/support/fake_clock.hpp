// A clock that moves only when a test moves it.
#pragma once

#include "fem/ranks/clock.hpp"

namespace voxfit::test {

/// Each thread has its own time, so a device's thread sees only the cost of its own work.
class FakeClock {
 public:
  static fem::Clock::time_point now() { return time(); }
  static void advance(fem::Clock::duration step) { time() += step; }

 private:
  static fem::Clock::time_point& time() {
    thread_local fem::Clock::time_point own;
    return own;
  }
};

}  // namespace voxfit::test
