#include "kernels/runtime/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <exception>
#include <memory>
#include <ranges>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/runtime/machine.hpp"

namespace voxfit::kernels {
namespace {

using Work = std::function<void(std::size_t)>;

/// Longer than the serial steps within a solve, since waking a thread takes as long as a kernel.
constexpr std::chrono::milliseconds time_awake(2);
/// About a microsecond, within which equal shares end.
constexpr int looks_a_yield = 32;
/// Enough to even out uneven work, and few enough that taking one costs nothing.
constexpr std::size_t ranges_a_thread = 64;

thread_local int chosen_threads = 0;
thread_local bool works_on_a_share = false;

std::exception_ptr failure_of(const Work& work, std::size_t share) {
  const bool nested = std::exchange(works_on_a_share, true);
  std::exception_ptr failure;
  try {
    work(share);
  } catch (...) {
    failure = std::current_exception();
  }
  works_on_a_share = nested;
  return failure;
}

/// Where a team's leader leaves a share for one helper.
struct alignas(64) Desk {
  enum class State { empty, offered, taken, closed };

  void set(State next) {
    state = next;
    state.notify_all();
  }

  /// Does the share, unless the other thread has taken it.
  void try_share() {
    State expected = State::offered;
    if (!state.compare_exchange_strong(expected, State::taken)) return;
    failure = failure_of(*work, share);
    set(State::empty);
  }

  void wait_while(State old) const {
    const auto start = std::chrono::steady_clock::now();
    while (std::chrono::steady_clock::now() - start < time_awake) {
      for (int look = 0; look < looks_a_yield; ++look) {
        if (state != old) return;
        __builtin_ia32_pause();
      }
      std::this_thread::yield();
    }
    state.wait(old);
  }

  void serve() {
    for (State now = state; now != State::closed; now = state) {
      if (now == State::offered) {
        try_share();
      } else {
        wait_while(now);
      }
    }
  }

  std::atomic<State> state = State::empty;
  std::size_t share = 0;
  const Work* work = nullptr;
  std::exception_ptr failure;
};

/// Nobody joins a helper, since in the child of a fork it does not exist.
class Helper {
 public:
  explicit Helper(std::size_t share) {
    desk_->share = share;
    try {
      std::thread([desk = desk_] { desk->serve(); }).detach();
    } catch (const std::system_error&) {
      return;  // Beyond a limit on threads, the leader does the share.
    }
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() { desk_->set(Desk::State::closed); }

  Desk& desk() const { return *desk_; }

 private:
  std::shared_ptr<Desk> desk_ = std::make_shared<Desk>();
};

thread_local std::deque<Helper> team;

}  // namespace

int host_threads() {
  return chosen_threads > 0 ? chosen_threads : chosen_threads = usable_threads();
}

HostThreads::HostThreads(int threads) : before_(std::exchange(chosen_threads, threads)) {}

HostThreads::~HostThreads() { chosen_threads = before_; }

void on_threads(std::size_t shares, const Work& work) {
  if (shares <= 1 || works_on_a_share) {
    for (std::size_t share = 0; share < shares; ++share) work(share);
    return;
  }
  while (team.size() + 1 < shares) team.emplace_back(team.size() + 1);
  const auto helpers = team | std::views::take(shares - 1);
  for (const Helper& helper : helpers) {
    helper.desk().work = &work;
    helper.desk().set(Desk::State::offered);
  }
  std::exception_ptr first = failure_of(work, 0);
  for (const Helper& helper : helpers) helper.desk().try_share();
  for (const Helper& helper : helpers) {
    helper.desk().wait_while(Desk::State::taken);
    if (auto own = std::exchange(helper.desk().failure, nullptr); !first) first = std::move(own);
  }
  if (first) std::rethrow_exception(first);
}

void in_ranges(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work,
               int threads) {
  const std::size_t shares = std::min<std::size_t>(count, threads);
  if (shares <= 1) return work(0, count);
  const std::size_t step = 1 + count / (ranges_a_thread * shares);
  std::vector<std::exception_ptr> failures((count + step - 1) / step);
  std::atomic<std::size_t> next = 0;
  const Work range = [&](std::size_t r) { work(r * step, std::min(count, (r + 1) * step)); };
  on_threads(shares, [&](std::size_t) {
    for (std::size_t r = 0; (r = next++) < failures.size();) failures[r] = failure_of(range, r);
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void release_threads() { team.clear(); }

}  // namespace voxfit::kernels
