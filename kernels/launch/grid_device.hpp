// The launchers for a grid of thread blocks. CUDA and the tests' checking back end share them, and
// differ only in their memory and in how they start a grid.
//
// A grid runs a body, which has the form of a tile kernel: `phases` calls for each of a block's
// `threads`, with a barrier between them and one `Shared` for the block.
#pragma once

#include <algorithm>

#include "kernels/launch/launch.hpp"

namespace voxfit::kernels {

/// Small enough that a coarse level still spreads over many multiprocessors.
inline constexpr Index block_threads = 128;

template <class Kernel, class... Arguments>
VOXFIT_INLINE auto call_scalar(const Kernel& kernel, Arguments... arguments) {
  if constexpr (Packed<Kernel>) {
    return kernel(Scalar<typename Kernel::Real>{}, arguments...);
  } else {
    return kernel(arguments...);
  }
}

template <class Kernel>
struct EachBody {
  static constexpr Index phases = 1;
  static constexpr Index threads = block_threads;
  using Shared = char;
  Kernel kernel;
  Index first;
  Index count;

  VOXFIT_INLINE void operator()(Index /*phase*/, Index block, Index thread,
                                Shared& /*shared*/) const {
    const Index i = block * threads + thread;
    if (i < count) call_scalar(kernel, first + i);
  }
};

/// Each column has `blocks` blocks. Their threads stride over the indices, then add up in a tree.
template <class Kernel>
struct SumBody {
  static constexpr Index phases = 9;
  static_assert(block_threads == Index{1} << (phases - 2));
  static constexpr Index threads = block_threads;
  using Shared = std::array<double, Kernel::sums * threads>;
  Kernel kernel;
  Index count;
  Index blocks;
  double* block_sums;  ///< [column][k][block]

  VOXFIT_INLINE void operator()(Index phase, Index in_grid, Index thread, Shared& shared) const {
    const Index column = in_grid / blocks;
    const Index block = in_grid % blocks;
    if (phase == 0) {
      std::array<double, Kernel::sums> sums{};
      for (Index i = block * block_threads + thread; i < count; i += blocks * block_threads) {
        const auto terms = call_scalar(kernel, i, column);
        VOXFIT_UNROLL
        for (Index k = 0; k < Kernel::sums; ++k) sums[k] += terms[k];
      }
      VOXFIT_UNROLL
      for (Index k = 0; k < Kernel::sums; ++k) shared[k * block_threads + thread] = sums[k];
    } else if (const Index half = block_threads >> phase; thread < half) {
      for (Index k = 0; k < Kernel::sums; ++k) {
        shared[k * block_threads + thread] += shared[k * block_threads + thread + half];
      }
    } else if (half == 0 && thread < Kernel::sums) {
      block_sums[(column * Kernel::sums + thread) * blocks + block] =
          shared[thread * block_threads];
    }
  }
};

struct AddBlockSums {
  static constexpr Index sums = 1;
  const double* block_sums;
  Index blocks;

  VOXFIT_INLINE std::array<double, 1> operator()(Index block, Index column) const {
    return {block_sums[column * blocks + block]};
  }
};

/// `Grid` derives from this and provides `launch(blocks, body)`.
template <class Grid>
class GridDevice : public Device {
 public:
  bool is_gpu() const final { return true; }

  void run(Index count, const EachKernel& any) final {
    any.kernel.visit([&]<class Kernel>(const Kernel& kernel) {
      grid().launch(blocks_for(count), EachBody<Kernel>{kernel, 0, count});
    });
  }

  void run(Index tiles, const TileKernel& any) final {
    any.kernel.visit([&](const auto& kernel) { grid().launch(tiles, kernel); });
  }

  void run(const Schedule& schedule, const ScatterKernel& any) final {
    any.kernel.visit([&](const auto& kernel) { run_rounds(schedule, kernel); });
  }

  void run(Index count, Index columns, const SumKernel& any, double* sums) final {
    any.kernel.visit([&](const auto& kernel) { sum(count, columns, kernel, sums); });
  }

 protected:
  /// For the destructor of `Grid`, while its `release` still exists.
  void release_scratch() { block_sums_ = {}; }

 private:
  static Index blocks_for(Index threads) { return (threads + block_threads - 1) / block_threads; }

  Grid& grid() { return static_cast<Grid&>(*this); }

  template <class Kernel>
  void run_rounds(const Schedule& schedule, const Kernel& kernel) {
    for (Index round = 0; round + 1 < schedule.round_start.size(); ++round) {
      const Index first = schedule.round_start[round];
      const Index tasks = schedule.round_start[round + 1] - first;
      if (tasks == 0) continue;
      grid().launch(blocks_for(tasks), EachBody<Kernel>{kernel, first, tasks});
    }
  }

  template <class Kernel>
  void sum(Index count, Index columns, const Kernel& kernel, double* sums) {
    // Enough to fill any GPU. It is the same on all of them, so that they round alike.
    constexpr Index most_blocks = 2048;
    const Index blocks = std::clamp<Index>(blocks_for(count), 1, most_blocks);
    const Index width = columns * Kernel::sums;
    if (block_sums_.size() < width * blocks) block_sums_ = Buffer<double>(*this, width * blocks);
    grid().launch(columns * blocks, SumBody<Kernel>{kernel, count, blocks, block_sums_.data()});
    grid().launch(width, SumBody<AddBlockSums>{{block_sums_.data(), blocks}, blocks, 1, sums});
  }

  Buffer<double> block_sums_;
};

}  // namespace voxfit::kernels
