// The launchers for a grid of thread blocks. CUDA and the tests' checking back end share them, and
// differ only in their memory and in how they start a grid.
#pragma once

#include <any>
#include <deque>
#include <optional>

#include "kernels/launch/grid_bodies.hpp"

namespace voxfit::kernels {

/// `Grid` derives from this and provides `launch(blocks, body)`.
template <class Grid>
class GridDevice : public Device {
 public:
  bool is_gpu() const final { return true; }

  void run(Index count, const EachKernel& any) final {
    any.kernel.visit([&]<class Kernel>(const Kernel& kernel) {
      start(blocks_for(count), EachBody<Kernel>{kernel, count});
    });
  }

  void run(Index tiles, const TileKernel& any) final {
    any.kernel.visit([&](const auto& kernel) { start(tiles, kernel); });
  }

  void run(const Schedule& schedule, const ScatterKernel& any) final {
    any.kernel.visit([&]<class Kernel>(const Kernel& kernel) {
      start(schedule.slot_start.size() - 1,
            ScatterBody<Kernel>{kernel, schedule.slot_start.data(), schedule.slots.data(),
                                schedule.node_start.data(), schedule.nodes.data(),
                                schedule.corner_start.data(), schedule.corners.data()});
    });
  }

  void run(Index count, Index columns, const SumKernel& any, double* sums) final {
    any.kernel.visit([&](const auto& kernel) { sum(count, columns, kernel, sums); });
  }

  std::function<void()> chain(std::function<void()> work) final {
    links_.emplace();
    work();
    const auto links =
        std::make_shared<Buffer<Chain::Link>>(*this, *std::exchange(links_, std::nullopt));
    return [this, links] { start(1, Chain{links->data(), links->size()}); };
  }

  void abreast(Index sides, const std::function<void(Index)>& work) final {
    if (sides == 1) return work(0);
    gathered_.emplace();
    for (; gathered_->side < sides; ++gathered_->side) {
      gathered_->next = 0;
      work(gathered_->side);
    }
    const std::vector<Pass> passes = std::exchange(gathered_, std::nullopt)->passes;
    for (const Pass& pass : passes) pass.launch(pass.bodies);
  }

 protected:
  /// For the destructor of `Grid`, while its `release` still exists.
  void release_scratch() { block_sums_.clear(); }

  /// For `Grid::record`. Nothing can be allocated during a recording, whose sums are those of
  /// cycles.
  void reserve_for_recording() { block_sums(KrylovMeasure::sums * most_sum_blocks * most_sides); }

 private:
  /// A launch for several sides.
  struct Pass {
    std::any bodies;  ///< an Abreast
    std::function<void(const std::any&)> launch;
  };
  struct Gathered {
    std::vector<Pass> passes = {};
    Index side = 0;  ///< whose work is being called
    Index next = 0;  ///< of its passes
  };

  /// Enough to fill any GPU. It is the same on all of them, so that they round alike.
  static constexpr Index most_sum_blocks = 2048;
  /// One block adds so many values sooner than a second launch would start.
  static constexpr Index most_in_one_block = 8192;

  static Index blocks_for(Index threads) { return (threads + block_threads - 1) / block_threads; }

  Grid& grid() { return static_cast<Grid&>(*this); }

  template <class Body>
  void start(Index blocks, const Body& body) {
    if (!links_ && !gathered_) return grid().launch(blocks, body);
    if constexpr (Chain::takes<Body>) {
      if (links_) return Chain::append(blocks, body, *links_);
    }
    if constexpr (runs_abreast<Body>) {
      if (gathered_) return gather(blocks, body);
    }
    throw std::logic_error("this kernel needs a launch of its own");
  }

  template <class Body>
  void gather(Index blocks, const Body& body) {
    if (gathered_->side == 0) {
      const auto launch = [this, blocks](const std::any& bodies) {
        const auto& all = std::any_cast<const Abreast<Body>&>(bodies);
        grid().launch(blocks * all.sides, all);
      };
      gathered_->passes.push_back({Abreast<Body>{}, launch});
    }
    std::any_cast<Abreast<Body>&>(gathered_->passes.at(gathered_->next++).bodies).add(body);
  }

  /// Outgrown buffers stay, since a recording may still use them.
  double* block_sums(Index size) {
    const Index held = block_sums_.empty() ? 0 : block_sums_.back().size();
    if (held < size) block_sums_.emplace_back(*this, std::max(size, 2 * held));
    return block_sums_.back().data();
  }

  template <class Kernel>
  void sum(Index count, Index columns, const Kernel& kernel, double* sums) {
    const bool light = Kernel::sums <= 3;
    if (links_ || count <= (light ? most_in_one_block : block_threads))
      return start(columns, SumBody<Kernel>{kernel, count, 1, sums});
    const Index blocks = std::min(blocks_for(count), most_sum_blocks);
    const Index width = columns * Kernel::sums;
    double* partial =
        gathered_ ? block_sums(width * blocks * most_sides) + width * blocks * gathered_->side
                  : block_sums(width * blocks);
    start(columns * blocks, SumBody<Kernel>{kernel, count, blocks, partial});
    start(width, SumBody<AddBlockSums>{{partial, blocks}, blocks, 1, sums});
  }

  std::deque<Buffer<double>> block_sums_;
  std::optional<std::vector<Chain::Link>> links_;  ///< while a chain is being made
  std::optional<Gathered> gathered_;               ///< during `abreast`
};

}  // namespace voxfit::kernels
