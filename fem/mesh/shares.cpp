#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

template <class T>
std::vector<T> picked(const std::vector<T>& values, std::span<const Id> places) {
  std::vector<T> some(places.size());
  for (Index i = 0; i < places.size(); ++i) some[i] = values[places[i]];
  return some;
}

/// What the ranks send here of their values, one rank's after the other's.
template <class T>
std::vector<T> received(const std::vector<T>& values, const Groups& groups,
                        const Communicator& comm) {
  std::vector<std::vector<T>> lists(comm.size());
  for (Index rank = 0; rank < groups.size(); ++rank) lists[rank] = picked(values, groups[rank]);
  return concatenated(comm.exchange(std::move(lists)));
}

Solid sorted(Solid solid) {
  if (std::ranges::is_sorted(solid.cells, {}, [](const Cell& cell) { return sort_key(cell); }))
    return solid;
  std::vector<Id> order(solid.element_count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Id e) { return sort_key(solid.cells[e]); });
  return select(solid, order);
}

}  // namespace

Solid select(const Solid& solid, std::span<const Id> elements) {
  return {solid.size, solid.spacing, solid.material_count, picked(solid.cells, elements),
          picked(solid.materials, elements)};
}

Solid gathered(Solid share, const Communicator& comm) {
  if (comm.alone()) return share;
  share.cells = comm.gather(std::move(share.cells));
  share.materials = comm.gather(std::move(share.materials));
  return sorted(std::move(share));
}

Solid dealt(const Solid& share, const Groups& groups, const Communicator& comm) {
  return sorted({share.size, share.spacing, share.material_count,
                 received(share.cells, groups, comm), received(share.materials, groups, comm)});
}

std::vector<Join> find_joins(const Solid& share, const Communicator& comm,
                             const std::function<std::uint64_t(Id element)>& value_of) {
  if (comm.alone()) return {};
  const auto ends = cut_planes(share.cells, comm);
  std::vector<Join> outer;
  std::vector<std::pair<Halo::Label, Id>> candidates;
  for (Index face = 0; face < 6; ++face) {
    const Side side{face / 2, face % 2 == 1};
    const int plane = ends[face % 2][side.axis];
    if (plane < 0) continue;
    const auto on_plane = [&](Index e) { return share.cells[e][side.axis] == plane; };
    for (const Id e : indices_where(share.element_count(), on_plane)) {
      // A face goes by its axis and its least corner.
      const Cell corner = corner_of(share.cells[e], side.upper ? kernels::bit(side.axis) : 0);
      candidates.emplace_back(sort_key(corner) | side.axis << 48, outer.size());
      outer.push_back({e, side, value_of(e)});
    }
  }
  const Halo halo(comm, std::move(candidates));
  std::vector<Join> joins;
  std::vector<std::uint64_t> sums;
  for (const Id face : halo.nodes()) sums.push_back(joins.emplace_back(outer[face]).beyond);
  halo.add_up(std::span(sums));
  for (Index j = 0; j < joins.size(); ++j) joins[j].beyond = sums[j] - joins[j].beyond;
  return joins;
}

}  // namespace voxfit::fem
