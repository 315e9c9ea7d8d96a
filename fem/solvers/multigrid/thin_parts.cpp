#include "fem/solvers/multigrid/thin_parts.hpp"

#include <Eigen/Core>
#include <algorithm>

#include "fem/mesh/pieces.hpp"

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
  using Counts = Eigen::Array<double, full_node + 1, 1>;
  const auto of_piece = [&](Index begin, Index end) {
    Counts own = Counts::Zero();
    for (Index e = begin; e < end; ++e) {
      if (thickness[e] < full_node) ++own[thickness[e]];
    }
    return own;
  };
  const Counts counts =
      summed(comm, sum_of_pieces<Counts>(thickness.size(), Counts::Zero(), of_piece));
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
  for_elements_apart(level.cells, [&, sums = at_nodes.data()](Index e) {
    const Corners corners = level.corners[e];
    const std::uint8_t own = eighths.empty() ? 8 : eighths[e];
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) sums[corner_node(corners, k)] += own;
  });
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
  for (const Id e : indices_where(thickness.size(), [&](Index i) { return thickness[i] < limit; }))
    mark(e, inner);
  halo.combine_at_nodes(roles, std::ranges::max);
  ThinPart<Corners> part;
  const std::vector<std::uint8_t> touches = largest_at_corners(level.corners, roles);
  part.elements = indices_where(touches.size(), [&](Index e) { return touches[e] != outside; });
  for (const Id e : part.elements) mark(e, rim);

  part.nodes = indices_where(node_count, [&](Index node) { return roles[node] != outside; });
  for (Index i = 0; i < part.nodes.size(); ++i) {
    for (Index c = 0; c < 3 && roles[part.nodes[i]] == rim; ++c) part.rim.push_back(entry_of(i, c));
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
