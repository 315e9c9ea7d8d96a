// The launchers for the host's threads and vector units.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "kernels/launch/launch.hpp"
#include "kernels/launch/tuned_panels.hpp"
#include "kernels/runtime/huge_pages.hpp"
#include "kernels/runtime/machine.hpp"
#include "kernels/runtime/simd.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::kernels {
namespace {

// Which instruction sets this build has besides SSE2.
#ifdef VOXFIT_HAS_AVX2
constexpr bool has_avx2 = true;
#else
constexpr bool has_avx2 = false;
#endif
#ifdef VOXFIT_HAS_AVX512
constexpr bool has_avx512 = true;
#else
constexpr bool has_avx512 = false;
#endif

/// Runs a kernel over a range of indices, with packs of `Bytes` bytes.
template <class Kernel>
struct EachLoop {
  Kernel kernel;
  Index begin;
  Index end;

  template <Index Bytes>
  VOXFIT_INLINE void run() const {
    if constexpr (Packed<Kernel>) {
      using Real = typename Kernel::Real;
      using Lanes = Simd<Real, std::max<Index>(4, Bytes / sizeof(Real))>;
      if constexpr (requires { kernel.sweep(Lanes{}, begin, end); }) {
        kernel.sweep(Lanes{}, begin, end);
      } else {
        for (Index i = begin; i < end; i += Lanes::width) kernel(Lanes{}, i);
      }
    } else {
      for (Index i = begin; i < end; ++i) kernel(i);
    }
  }
};

template <class Kernel>
struct TileLoop {
  Kernel kernel;
  Index begin;
  Index end;

  template <Index Bytes>
  VOXFIT_INLINE void run() const {
    typename Kernel::Shared shared;
    for (Index tile = begin; tile < end; ++tile) {
      for (Index phase = 0; phase < Kernel::phases; ++phase) {
        for (Index thread = 0; thread < Kernel::threads; ++thread)
          kernel(phase, tile, thread, shared);
      }
    }
  }
};

template <class Kernel>
struct SumLoop {
  Kernel kernel;
  Index begin;
  Index end;
  Index column;
  double* sums;

  template <Index Bytes>
  VOXFIT_INLINE void run() const {
    using Real = typename Kernel::Real;
    using Lanes = Simd<Real, std::max<Index>(4, Bytes / sizeof(Real))>;
    // A light kernel would wait for the additions to a single pack.
    constexpr Index ways = Kernel::sums <= 3 && Lanes::width < block_size ? 2 : 1;
    std::array<std::array<typename Lanes::Value, Kernel::sums>, ways> packs{};
    for (Index i = begin; i < end; i += ways * Lanes::width) {
      for (Index way = 0; way < ways; ++way) {
        const auto terms = kernel(Lanes{}, i + way * Lanes::width, column);
        for (Index k = 0; k < Kernel::sums; ++k) packs[way][k] += terms[k];
      }
    }
    for (Index k = 0; k < Kernel::sums; ++k) {
      std::array<double, Lanes::width> lanes{};
      Lanes::store(lanes.data(), ways == 1 ? packs[0][k] : packs[0][k] + packs[ways - 1][k]);
      sums[k] = 0;
      for (const double lane : lanes) sums[k] += lane;
    }
  }
};

// Only these three functions use more than SSE2, so the program starts on any x86-64 CPU. The
// local copy tells the compiler that no store changes the kernel's own pointers.
template <class Loop>
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma"), gnu::flatten]] void on_avx512(
    const Loop& loop) {
  Loop{loop}.template run<64>();
}

template <class Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] void on_avx2(const Loop& loop) {
  Loop{loop}.template run<32>();
}

template <class Loop>
[[gnu::flatten, gnu::noinline]] void on_sse2(const Loop& loop) {
  Loop{loop}.template run<16>();
}

/// The fewest indices that repay waking a thread.
template <class Kernel>
constexpr Index grain = Packed<Kernel> ? 8192 : 512;
template <>
constexpr Index grain<DenseProduct> = 128;
template <>
constexpr Index grain<MomentsFromVoxels> = 512;
template <>
constexpr Index grain<ReducedMisfit> = 16;
template <>
constexpr Index grain<Prolong> = 128;
template <class Finer>
constexpr Index grain<CoarsenElements<Finer>> = 64;
template <>
constexpr Index grain<Mutate> = 32;
template <>
constexpr Index grain<ReducedReactions> = 64;
template <>
constexpr Index grain<Breed> = 64;
template <>
constexpr Index grain<MeasureCrowding> = 64;
template <class Kernel>
constexpr Index grain<BatchColour<Kernel>> = 16;
template <>
constexpr Index grain<BatchMeasure> = 64;
template <>
constexpr Index grain<BatchCurvature> = 64;

template <>
constexpr Index grain<Differentiate> = 32;
template <>
constexpr Index grain<TryShifts> = 32;

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, InstructionSet set)
      : threads_(threads > 0 ? threads : usable_threads()), set_(set) {}

  std::string name() const override { return "cpu"; }

  std::string description() const override {
    constexpr std::array names{"SSE2", "AVX2", "AVX-512"};
    return std::string(names.at(static_cast<Index>(set_))) + ", " + std::to_string(threads_) +
           (threads_ == 1 ? " thread" : " threads");
  }

  bool is_gpu() const override { return false; }

  std::size_t memory() const override { return usable_memory(); }

  int threads() const override { return threads_; }

  /// Large buffers would all start on a page, and a load waits for any recent store to the same
  /// place in another page. So each starts further in, and keeps its offset before it.
  void* allocate(std::size_t bytes) override {
    const std::size_t lines = bytes < staggered_bytes ? 0 : 25 * staggered_++ % 63;
    const std::size_t offset = cache_line * (1 + lines);
    char* data = static_cast<char*>(allocate_on_host(offset + bytes, cache_line)) + offset;
    std::memcpy(data - sizeof offset, &offset, sizeof offset);
    return data;
  }

  void release(void* data) noexcept override {
    std::size_t offset = 0;
    std::memcpy(&offset, static_cast<char*>(data) - sizeof offset, sizeof offset);
    std::free(static_cast<char*>(data) - offset);
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    split(bytes, byte_grain, [&](Index begin, Index end) {
      std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin,
                  end - begin);
    });
  }

  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }

  void clear(void* data, std::size_t bytes) override {
    split(bytes, byte_grain, [&](Index begin, Index end) {
      std::memset(static_cast<char*>(data) + begin, 0, end - begin);
    });
  }

  void wait() override {}

  void run(Index count, const EachKernel& any) override {
    any.kernel.visit([&]<class Kernel>(const Kernel& kernel) {
      const auto range = [&](Index begin, Index end) {
        dispatch(EachLoop<Kernel>{kernel, begin, end});
      };
      // Windows differ in their solid and in their steps.
      if constexpr (std::is_same_v<Kernel, MatchWindows>) return in_ranges(count, range, threads_);
      split(count, grain<Kernel>, range);
    });
  }

  void run(Index tiles, const TileKernel& any) override {
    any.kernel.visit([&](const auto& kernel) { run_tiles(tiles, kernel); });
  }

  void run(const Schedule& schedule, const ScatterKernel& any) override {
    const Id* start = schedule.task_start.data();
    any.kernel.visit([&]<class Kernel>(const Kernel& kernel) {
      run_rounds(schedule, [&](Index task) {
        if (any.around.before) any.around.before(task);
        dispatch(EachLoop<Kernel>{kernel, start[task], start[task + 1]});
        if (any.around.after) any.around.after(task);
      });
    });
  }

  void run(Index count, Index columns, const SumKernel& any, double* sums) override {
    any.kernel.visit([&](const auto& kernel) { sum(count, columns, kernel, sums); });
  }

 private:
  struct alignas(64) Cursor {
    std::atomic<Index> tasks{0};
  };

  static constexpr std::size_t cache_line = 64;
  static constexpr std::size_t staggered_bytes = 100'000;
  /// The fewest bytes, and the fewest elements of a schedule, that repay waking a thread.
  static constexpr Index byte_grain = Index{1} << 16;
  static constexpr Index least_shared_elements = 256;

  template <class Loop>
  void dispatch(const Loop& loop) const {
    if constexpr (has_avx512) {
      if (set_ == InstructionSet::avx512) return on_avx512(loop);
    }
    if constexpr (has_avx2) {
      if (set_ == InstructionSet::avx2) return on_avx2(loop);
    }
    on_sse2(loop);
  }

  /// Gives each thread one range, which starts at a multiple of `step`.
  template <class Body>
  void split(Index count, Index step, const Body& body) const {
    const Index steps = (count + step - 1) / step;
    const Index shares = std::min(steps, static_cast<Index>(threads_));
    if (shares <= 1) return body(0, count);
    const auto own = [&](Index share) {
      body(steps * share / shares * step, std::min(count, steps * (share + 1) / shares * step));
    };
    on_threads(shares, std::cref(own));
  }

  template <class Kernel>
  void run_tiles(Index tiles, const Kernel& kernel) const {
    split(tiles, 1, [&](Index begin, Index end) {
      dispatch(TileLoop<Kernel>{kernel, begin, end});
    });
  }

  template <PanelStep Step>
  void run_tiles(Index tiles, const PanelKernel<Step>& kernel) const {
    constexpr std::array tuned{
        run_panel_task<InstructionSet::sse2>,
        run_panel_task < has_avx2 ? InstructionSet::avx2 : InstructionSet::sse2 >,
        run_panel_task < has_avx512 ? InstructionSet::avx512 : InstructionSet::sse2 > };
    const auto run_task = tuned.at(static_cast<Index>(set_));
    // The tasks of a round differ in size by orders of magnitude.
    in_parallel(
        tiles, [&](Index task) { run_task(Step, kernel, task); }, threads_);
  }

  void run_rounds(const Schedule& schedule, const std::function<void(Index)>& run_task) const {
    const std::vector<Index>& rounds = schedule.round_start;
    if (threads_ == 1 || schedule.task_start.data()[rounds.back()] < least_shared_elements) {
      for (Index task = 0; task < rounds.back(); ++task) run_task(task);
      return;
    }
    // Each thread starts on the share that it has in its cache, and then helps the others.
    const auto shares = static_cast<Index>(threads_);
    std::vector<Cursor> taken((rounds.size() - 1) * shares);
    for (Index round = 0; round + 1 < rounds.size(); ++round) {
      const Index tasks = rounds[round + 1] - rounds[round];
      const auto work = [&](Index own) {
        for (Index helped = 0; helped < shares; ++helped) {
          const Index share = (own + helped) % shares;
          const Index first = rounds[round] + tasks * share / shares;
          const Index end = rounds[round] + tasks * (share + 1) / shares;
          for (Index task = 0; (task = first + taken[round * shares + share].tasks++) < end;)
            run_task(task);
        }
      };
      on_threads(std::min(shares, tasks), std::cref(work));
    }
  }

  /// Chunks do not depend on the threads, so neither does the rounding. All columns of a chunk
  /// run while it is in the cache.
  template <class Kernel>
  void sum(Index count, Index columns, const Kernel& kernel, double* sums) const {
    constexpr Index chunk = grain<Kernel>;
    const Index width = columns * Kernel::sums;
    std::vector<double> partial((count + chunk - 1) / chunk * width);
    split(count, chunk, [&](Index begin, Index end) {
      for (Index first = begin; first < end; first += chunk) {
        for (Index column = 0; column < columns; ++column) {
          dispatch(SumLoop<Kernel>{kernel, first, std::min(end, first + chunk), column,
                                   &partial[first / chunk * width + column * Kernel::sums]});
        }
      }
    });
    std::fill_n(sums, width, 0.0);
    for (Index first = 0; first < partial.size(); first += width) {
      for (Index k = 0; k < width; ++k) sums[k] += partial[first + k];
    }
  }

  int threads_;
  InstructionSet set_;
  std::atomic<std::size_t> staggered_ = 0;
};

}  // namespace

std::vector<InstructionSet> instruction_sets() {
  std::vector sets{InstructionSet::sse2};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return sets;
  if (has_avx2) sets.push_back(InstructionSet::avx2);
  if (has_avx512 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    sets.push_back(InstructionSet::avx512);
  }
  return sets;
}

std::unique_ptr<Device> open_cpu(int threads, InstructionSet set) {
  if (std::ranges::count(instruction_sets(), set) == 0)
    throw DeviceError("this CPU or this build lacks that instruction set");
  return std::make_unique<CpuDevice>(threads, set);
}

}  // namespace voxfit::kernels
