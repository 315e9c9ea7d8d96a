// What a grid of thread blocks runs for each launcher.
//
// A body has the form of a tile kernel: `phases` calls for each of a block's `threads`, with a
// barrier between them and one `Shared` for the block.
#pragma once

#include <algorithm>
#include <cstring>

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
  Index count;

  VOXFIT_INLINE void operator()(Index /*phase*/, Index block, Index thread,
                                Shared& /*shared*/) const {
    const Index i = block * threads + thread;
    if (i < count) call_scalar(kernel, i);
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

/// A block computes a tile's elements into shared memory, and then sums them at the tile's nodes.
/// It so reads and writes each vector once.
template <class Kernel>
struct ScatterBody {
  using Real = typename Kernel::Real;
  static constexpr Index phases = 2;
  static constexpr Index threads = tile_elements;
  using Shared = std::array<std::array<Real, 8 * threads>, 3>;
  Kernel kernel;
  // As in Schedule.
  const Id *slot_start, *slots, *node_start, *nodes, *corner_start;
  const std::uint16_t* corners;

  VOXFIT_INLINE void operator()(Index phase, Index tile, Index thread, Shared& shared) const {
    if (phase == 0) return compute_elements(tile, thread, shared);
    for (Index n = node_start[tile] + thread; n < node_start[tile + 1]; n += threads) {
      Node<Real> sum{};
      for (Id i = corner_start[n]; i < corner_start[n + 1]; ++i) {
        VOXFIT_UNROLL
        for (Index c = 0; c < 3; ++c) sum[c] += shared[c][corners[i]];
      }
      kernel.sums.put(nodes[n], sum);
    }
  }

  /// A thread has several elements only around a node that has more than a tile holds.
  VOXFIT_INLINE void compute_elements(Index tile, Index thread, Shared& shared) const {
    const Index first = slot_start[tile] + thread;
    for (Index i = first; i < slot_start[tile + 1] && slots[i] != no_id; i += threads) {
      Corners<Real> values = kernel.at_corners(Scalar<Real>{}, slots[i]);
      if (i != first) {
        VOXFIT_UNROLL
        for (Index j = 0; j < 24; ++j)
          values[j / 3][j % 3] += shared[j % 3][j / 3 * threads + thread];
      }
      VOXFIT_UNROLL
      for (Index j = 0; j < 24; ++j) shared[j % 3][j / 3 * threads + thread] = values[j / 3][j % 3];
    }
  }
};

template <class Body, class... Others>
inline constexpr bool is_among = (std::is_same_v<Body, Others> || ...);

/// One block that runs a list of other bodies' grids, with a barrier where a launch would end.
template <class... Bodies>
struct ChainBody {
  static constexpr Index threads = tile_elements;
  struct alignas(16) Shared {
    std::array<std::byte, std::max({sizeof(typename Bodies::Shared)...})> bytes;
  };

  /// A phase of some blocks of one grid. Only a body without shared memory has several at a time.
  struct Link {
    Id kind, phase, first_block, blocks;
    alignas(16) std::array<std::byte, std::max({sizeof(Bodies)...})> body;
  };

  const Link* links;
  Index phases;

  template <class Body>
  static constexpr bool takes = is_among<Body, Bodies...>;

  template <class Body>
  static void append(Index blocks, const Body& body, std::vector<Link>& list) {
    constexpr std::array kinds{std::is_same_v<Body, Bodies>...};
    Link link{static_cast<Id>(std::ranges::find(kinds, true) - kinds.begin()),
              0,
              0,
              static_cast<Id>(Body::phases == 1 ? blocks : 1),
              {}};
    std::memcpy(link.body.data(), &body, sizeof body);
    for (; link.first_block < blocks; link.first_block += link.blocks) {
      for (link.phase = 0; link.phase < Body::phases; ++link.phase) list.push_back(link);
    }
  }

  VOXFIT_INLINE void operator()(Index phase, Index /*block*/, Index thread, Shared& shared) const {
    const Link& link = links[phase];
    // A mask of one bit, since the compiler would make a slower table of jumps of a count.
    Id mask = Id{1} << link.kind;
    (run<Bodies>(link, mask, thread, shared), ...);
  }

  template <class Body>
  VOXFIT_INLINE static void run(const Link& link, Id& mask, Index thread, Shared& shared) {
    const bool own = (mask & 1) != 0;
    mask >>= 1;
    if (!own) return;
    for (Index i = thread; i < link.blocks * Body::threads; i += threads) {
      reinterpret_cast<const Body&>(link.body)(link.phase, link.first_block + i / Body::threads,
                                               i % Body::threads,
                                               reinterpret_cast<typename Body::Shared&>(shared));
    }
  }
};

/// The kernels of the deep multigrid levels.
using Chain =
    ChainBody<ScatterBody<CoarseProduct<Cells<AnyCell>>>, ScatterBody<Restrict>, EachBody<Prolong>,
              EachBody<JacobiStart>, EachBody<DenseProduct>, SumBody<KrylovMeasure>,
              EachBody<JacobiStep>, EachBody<KrylovFirstStep>, EachBody<KrylovSecondStep>>;

/// One grid for several right sides. Neighbouring blocks take the same elements for each side, so
/// that a cache serves all but the first.
template <class Body>
struct Abreast {
  static constexpr Index threads = Body::threads;
  using Shared = typename Body::Shared;
  Index phases = 0;
  Id sides = 0;
  std::array<Body, most_sides> bodies = {};

  void add(const Body& body) {
    phases = body.phases;
    bodies.at(sides++) = body;
  }

  VOXFIT_INLINE void operator()(Index phase, Index block, Index thread, Shared& shared) const {
    bodies[static_cast<Id>(block) % sides](phase, static_cast<Id>(block) / sides, thread, shared);
  }
};

/// The kernels of all levels.
template <class Body>
inline constexpr bool runs_abreast =
    Chain::takes<Body> ||
    is_among<Body, Chain, ScatterBody<VoxelProduct<float>>, ScatterBody<VoxelProduct<float, true>>,
             ScatterBody<CoarseProduct<Cells<OctantCell>>>, EachBody<CopyNodes<float>>,
             EachBody<SetEntries<float>>, SumBody<AddBlockSums>>;

}  // namespace voxfit::kernels
