#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

struct Element {
  Cell cell;
  MaterialId material;
};

Solid solid_of(const Solid& like, std::vector<Element> elements) {
  const auto key = [](const Element& element) { return sort_key(element.cell); };
  if (!std::ranges::is_sorted(elements, {}, key)) std::ranges::sort(elements, {}, key);
  Solid solid{like.size, like.spacing, like.material_count, std::vector<Cell>(elements.size()),
              std::vector<MaterialId>(elements.size())};
  for (Index e = 0; e < elements.size(); ++e) {
    solid.cells[e] = elements[e].cell;
    solid.materials[e] = elements[e].material;
  }
  return solid;
}

}  // namespace

Solid select(const Solid& solid, std::span<const Id> elements) {
  Solid part{solid.size, solid.spacing, solid.material_count, std::vector<Cell>(elements.size()),
             std::vector<MaterialId>(elements.size())};
  for (Index e = 0; e < elements.size(); ++e) {
    part.cells[e] = solid.cells[elements[e]];
    part.materials[e] = solid.materials[elements[e]];
  }
  return part;
}

Solid gathered(Solid share, const Communicator& comm) {
  if (comm.alone()) return share;
  std::vector<Element> own(share.element_count());
  for (Index e = 0; e < own.size(); ++e) own[e] = {share.cells[e], share.materials[e]};
  return solid_of(share, comm.gather(std::move(own)));
}

Solid dealt(const Solid& share, const Groups& groups, const Communicator& comm) {
  std::vector<std::vector<Element>> out(comm.size());
  for (Index rank = 0; rank < groups.size(); ++rank) {
    out[rank].reserve(groups[rank].size());
    for (const Id e : groups[rank]) out[rank].push_back({share.cells[e], share.materials[e]});
  }
  std::vector<Element> own;
  for (const auto& list : comm.exchange(std::move(out)))
    own.insert(own.end(), list.begin(), list.end());
  return solid_of(share, std::move(own));
}

std::vector<Join> find_joins(const Solid& share, const Communicator& comm,
                             const std::function<std::uint64_t(Id element)>& value_of) {
  if (comm.alone()) return {};
  const auto ends = cut_planes(share.cells, comm);
  std::vector<Join> outer;
  std::vector<std::pair<Halo::Label, Id>> candidates;
  for (Id e = 0; e < share.element_count(); ++e) {
    VOXFIT_UNROLL
    for (Index face = 0; face < 6; ++face) {
      const Side side{face / 2, face % 2 == 1};
      if (share.cells[e][side.axis] != ends[face % 2][side.axis]) continue;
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
