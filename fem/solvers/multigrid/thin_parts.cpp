#include "fem/solvers/multigrid/thin_parts.hpp"

#include <algorithm>

namespace voxfit::fem {
namespace {

/// Eight elements of eight eighths.
constexpr std::uint8_t full_node = 64;

/// For each element, the largest value at its corners.
template <class Corners>
std::vector<std::uint8_t> largest_at_corners(const std::vector<Corners>& corners,
                                             const std::vector<std::uint8_t>& values) {
  std::vector<std::uint8_t> largest(corners.size());
  kernels::in_parallel(corners.size(), [&](Index e) {
    std::uint8_t most = 0;
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) most = std::max(most, values[corner_node(corners[e], k)]);
    largest[e] = most;
  });
  return largest;
}

/// The thickness below which elements are taken.
Index thickness_limit(const std::vector<std::uint8_t>& thickness, const Thinness& thinness,
                      const Communicator& comm) {
  std::array<double, full_node + 1> counts{};
  for (const std::uint8_t own : thickness) {
    if (own < full_node) ++counts[own];
  }
  comm.sum(counts);
  double room = thinness.share * static_cast<double>(comm.count(thickness.size()));
  Index limit = 0;
  while (static_cast<double>(limit) <= thinness.fill * full_node && counts[limit] <= room)
    room -= counts[limit++];
  return limit;
}

}  // namespace

template <class Corners>
ThinPart<Corners> find_thin_part(const ElementList<Corners>& level, Index node_count,
                                 const Halo& halo, const std::vector<std::uint8_t>& eighths,
                                 const Thinness& thinness) {
  std::vector<std::uint8_t> at_nodes(node_count);
  for (Index e = 0; e < level.corners.size(); ++e) {
    const Corners corners = level.corners[e];
    const std::uint8_t own = eighths.empty() ? 8 : eighths[e];
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) at_nodes[corner_node(corners, k)] += own;
  }
  halo.combine_at_nodes(at_nodes, std::plus<std::uint8_t>());
  const std::vector<std::uint8_t> thickness = largest_at_corners(level.corners, at_nodes);
  const Index limit = thickness_limit(thickness, thinness, halo.comm());

  enum Role : std::uint8_t { outside, rim, inner };
  std::vector<std::uint8_t> roles(node_count, outside);
  const auto mark = [&](Index e, std::uint8_t role) {
    for (Index k = 0; k < 8; ++k) {
      std::uint8_t& own = roles[corner_node(level.corners[e], k)];
      own = std::max(own, role);
    }
  };
  for (Index e = 0; e < thickness.size(); ++e) {
    if (thickness[e] < limit) mark(e, inner);
  }
  halo.combine_at_nodes(roles, std::ranges::max);
  ThinPart<Corners> part;
  const std::vector<std::uint8_t> touches = largest_at_corners(level.corners, roles);
  for (Id e = 0; e < touches.size(); ++e) {
    if (touches[e] == outside) continue;
    part.elements.push_back(e);
    mark(e, rim);
  }

  for (Id node = 0; node < node_count; ++node) {
    if (roles[node] == outside) continue;
    for (Index c = 0; c < 3 && roles[node] == rim; ++c)
      part.rim.push_back(entry_of(part.nodes.size(), c));
    part.nodes.push_back(node);
  }
  const auto number = [&](Id node) -> Id {
    return std::ranges::lower_bound(part.nodes, node) - part.nodes.begin();
  };
  part.halo = halo.part([&](Id node) { return roles[node] == inner ? number(node) : no_id; });
  part.cells.resize(part.elements.size());
  part.corners.resize(part.elements.size());
  kernels::in_parallel(part.elements.size(), [&](Index i) {
    part.cells[i] = level.cells[part.elements[i]];
    part.corners[i] = level.corners[part.elements[i]];
    for (Id& node : part.corners[i]) node = number(node);
  });
  return part;
}

template ThinPart<std::array<Id, 4>> find_thin_part(const VoxelList&, Index, const Halo&,
                                                    const std::vector<std::uint8_t>&,
                                                    const Thinness&);
template ThinPart<std::array<Id, 8>> find_thin_part(const CoarseList&, Index, const Halo&,
                                                    const std::vector<std::uint8_t>&,
                                                    const Thinness&);

}  // namespace voxfit::fem
