#include "src/surface/necks.hpp"

#include <queue>

#include "src/surface/scan_model.hpp"

namespace voxfit::surface {
namespace {

/// The level between the tips of two cones, of 43 degrees to their axis, that just touch.
constexpr float neck_level = 0.27F;

/// A bit for each of the 3 x 3 x 3 voxels around one, with x running fastest.
using Cube = std::uint32_t;

constexpr Cube centre = 1U << 13;

constexpr Cube along(Index axis, Cube cube) {
  constexpr std::array<Cube, 3> first{0111111111, 0007007007, 0000000777};
  constexpr std::array steps{1, 3, 9};
  const Cube last = first[axis] << 2 * steps[axis];
  return cube | (cube & ~last) << steps[axis] | (cube & ~first[axis]) >> steps[axis];
}

constexpr Cube by_faces(Cube cube) { return along(0, cube) | along(1, cube) | along(2, cube); }

/// Whether the voxels at the centre's faces stay joined without it, by way of those at its edges.
bool can_go(Cube solid) {
  solid &= by_faces(by_faces(centre)) & ~centre;
  const Cube faces = solid & by_faces(centre);
  Cube reached = faces & -faces;
  for (Cube before = 0; before != reached;) {
    before = reached;
    reached = by_faces(reached) & solid;
  }
  return (faces & ~reached) == 0;
}

}  // namespace

Volume with_necks(Volume shares) {
  const auto [nx, ny, nz] = shares.size;
  if (std::ranges::min(shares.size) < 3) return shares;
  std::array<Index, 27> offsets{};
  for (Index k = 0; k < 27; ++k) offsets[k] = ((k / 9 - 1) * ny + k / 3 % 3 - 1) * nx + k % 3 - 1;

  enum State : std::uint8_t { gone, firm, queued, stuck };
  std::vector<State> states(shares.values.size());
  for (Index i = 0; i < states.size(); ++i) states[i] = shares.values(i) < neck_level ? gone : firm;
  using Entry = std::pair<float, Index>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  shares.for_voxels({{1, 1, 1}, {nx - 2, ny - 2, nz - 2}}, [&](Index i, const Size&) {
    if (states[i] == gone || shares.values(i) > 1 - least_level) return;
    states[i] = queued;
    queue.emplace(shares.values(i), i);
  });

  while (!queue.empty()) {
    const auto [level, i] = queue.top();
    queue.pop();
    Cube solid = 0;
    for (Index k = 0; k < 27; ++k) solid |= (states[i + offsets[k]] == gone ? 0U : 1U) << k;
    states[i] = can_go(solid) ? gone : stuck;
    shares.values(i) = states[i] == gone ? level : 1;
    for (Index k = 0; k < 27 && states[i] == gone; ++k) {
      if (states[i + offsets[k]] != stuck) continue;
      states[i + offsets[k]] = queued;
      queue.emplace(level, i + offsets[k]);
    }
  }
  return shares;
}

}  // namespace voxfit::surface
