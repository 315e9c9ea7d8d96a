// The host's threads. Each thread that asks for help has a team of its own.
//
// OpenMP's idle threads either spin, which slows two runs on the same cores tenfold, or sleep,
// which slows a lone run by a fifth. These offer their core to others while they wait, and nobody
// waits for one that has not started.
#pragma once

#include <cstddef>
#include <functional>

namespace voxfit::kernels {

/// The threads that the calling thread's work may use.
int host_threads();

/// Sets those for as long as it lives. 0 takes as many as the process has cores for.
class HostThreads {
 public:
  explicit HostThreads(int threads);
  HostThreads(const HostThreads&) = delete;
  HostThreads& operator=(const HostThreads&) = delete;
  ~HostThreads();

 private:
  int before_;
};

/// Calls work(0) to work(shares - 1), each on the same thread as last time if that is free. They
/// must not wait for each other. Calls from within `work` stay on their thread. Throws the first
/// share's exception afterwards.
void on_threads(std::size_t shares, const std::function<void(std::size_t)>& work);

/// Calls work(begin, end) for ranges that make up [0, count), on whichever thread is free. Throws
/// the first range's exception afterwards.
void in_ranges(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work,
               int threads);

/// Likewise, for each index.
template <class Work>
void in_parallel(std::size_t count, const Work& work, int threads = host_threads()) {
  const auto each = [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) work(i);
  };
  in_ranges(count, each, threads);
}

/// Ends the calling thread's team. The child of a fork would otherwise work without one.
void release_threads();

}  // namespace voxfit::kernels
