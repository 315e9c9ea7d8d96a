#include "kernels/runtime/threads.hpp"

#include <gmock/gmock.h>

#include <latch>
#include <thread>

namespace voxfit::test {
namespace {

TEST(Threads, EveryIndexIsVisitedOnceAlsoFromWithinAnother) {
  for (const std::size_t count : {0, 1, 2, 7, 1000}) {
    for (const int threads : {1, 2, 5}) {
      std::vector<int> visits(3 * count);
      const auto outer = [&](std::size_t i) {
        kernels::in_parallel(
            3, [&](std::size_t k) { ++visits[3 * i + k]; }, threads);
      };
      kernels::in_parallel(count, outer, threads);
      EXPECT_THAT(visits, testing::Each(1));
    }
  }
}

TEST(Threads, SleepingHelpersWakeAndWorkAtOnce) {
  for (int round = 0; round < 3; ++round) {
    std::latch all(4);
    std::vector<std::thread::id> ids(4);
    kernels::on_threads(4, [&](std::size_t share) {
      ids[share] = std::this_thread::get_id();
      all.arrive_and_wait();
    });
    EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 4);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST(Threads, TheFirstFailureIsThrown) {
  const auto work = [](std::size_t i) {
    if (i >= 2) throw std::runtime_error(std::to_string(i));
  };
  const auto first = testing::ThrowsMessage<std::runtime_error>(testing::StrEq("2"));
  EXPECT_THAT([&] { kernels::in_parallel(500, work, 4); }, first);
  EXPECT_THAT([&] { kernels::on_threads(4, work); }, first);
}

}  // namespace
}  // namespace voxfit::test
