#include "fem/mesh/boundary.hpp"

#include <algorithm>
#include <utility>

#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

Solid own_skin(const Solid& solid, Side side) {
  std::vector<Id> seen = visible_elements(solid, side);
  std::erase(seen, no_id);
  std::ranges::sort(seen);
  return select(solid, seen);
}

/// The places among `nodes` of the corners of a face, if it has all. Face 3 n + a lies across axis
/// a, and has node n as its least corner.
std::optional<std::array<Id, 4>> face_among(const std::vector<Cell>& nodes, Index face) {
  std::array<Id, 4> places{static_cast<Id>(face / 3)};
  for (Index k = 1, count = 1; k < 8; ++k) {
    if ((k & kernels::bit(face % 3)) != 0) continue;
    const Cell corner = corner_of(nodes[face / 3], k);
    if (k % 2 == 1) {
      // A neighbour along x can only be the next node.
      places[count] = places[count - 1] + 1;
      if (places[count] == nodes.size() || nodes[places[count]] != corner) return std::nullopt;
    } else {
      places[count] = place_of(nodes, corner).value_or(no_id);
      if (places[count] == no_id) return std::nullopt;
    }
    ++count;
  }
  return places;
}

}  // namespace

OwnedRegion owned_part(const Region& region, const Mesh& mesh) {
  const std::vector<bool> owned = mesh.halo.owned(mesh.node_count());
  const std::vector<Id> numbers = places_of(mesh.nodes, region.nodes);
  OwnedRegion part;
  for (Index i = 0; i < numbers.size(); ++i) {
    if (numbers[i] == no_id || !owned[numbers[i]]) continue;
    part.nodes.push_back(numbers[i]);
    part.areas.push_back(region.areas[i]);
  }
  return part;
}

std::vector<bool> mark_nodes(const Region& region, const Mesh& mesh) {
  std::vector<bool> marks(mesh.node_count());
  for (const Id node : places_of(mesh.nodes, region.nodes)) {
    if (node != no_id) marks[node] = true;
  }
  return marks;
}

std::vector<Id> visible_elements(const Solid& solid, Side side) {
  const auto [fast, slow] = side.other_axes();
  std::vector<Id> visible(solid.size[fast] * solid.size[slow], no_id);
  // The elements are sorted, so each column is met from its lower end.
  for (Index e = 0; e < solid.element_count(); ++e) {
    Id& seen = visible[solid.cells[e][slow] * solid.size[fast] + solid.cells[e][fast]];
    if (side.upper || seen == no_id) seen = static_cast<Id>(e);
  }
  return visible;
}

Solid skin_of(const Solid& solid, Side side, const Communicator& comm) {
  Solid skin = own_skin(solid, side);
  return comm.alone() ? skin : own_skin(gathered(std::move(skin), comm), side);
}

Region face_region(const Solid& solid, Side side, Index depth, const Communicator& comm) {
  const int outermost = extent(solid.cells, comm)[side.upper ? 1 : 0][side.axis];
  const std::vector<Id> near = indices_where(solid.element_count(), [&](Index e) {
    return std::cmp_less_equal(std::abs(solid.cells[e][side.axis] - outermost), depth);
  });
  return face_region(skin_of(select(solid, near), side, comm).cells, side);
}

Region face_region(const std::vector<Cell>& voxels, Side side) {
  std::vector<Cell> corners;
  for (Index i = 0; i < 8 * voxels.size(); ++i) {
    if (((i % 8 & kernels::bit(side.axis)) != 0) == side.upper)
      corners.push_back(corner_of(voxels[i / 8], i % 8));
  }
  std::ranges::sort(corners, {}, [](const Cell& cell) { return sort_key(cell); });
  Region region;
  for (const Cell& node : corners) {
    if (region.nodes.empty() || region.nodes.back() != node) {
      region.nodes.push_back(node);
      region.areas.push_back(0);
    }
    ++region.areas.back();
  }
  return region;
}

Region node_region(const Solid& solid, std::vector<Cell> nodes, const Communicator& comm) {
  // A face has one element where it is free, and two where it is a cut.
  std::vector<double> elements(3 * nodes.size());
  for (Index face = 0; face < elements.size(); ++face) {
    if (!face_among(nodes, face)) continue;
    Triple<long> voxel{nodes[face / 3][0], nodes[face / 3][1], nodes[face / 3][2]};
    for (int step = 0; step < 2; ++step, --voxel[face % 3])
      elements[face] += solid.find(voxel) ? 1 : 0;
  }
  comm.sum(elements);
  for (const double wanted : {1, 2}) {
    if (std::ranges::count(elements, wanted) == 0) continue;
    std::vector<double> areas(nodes.size());
    for (Index face = 0; face < elements.size(); ++face) {
      if (elements[face] != wanted) continue;
      const std::array<Id, 4> corners = face_among(nodes, face).value();
      for (const Id place : corners) areas[place] += wanted / solid.spacing[face % 3];
    }
    return {std::move(nodes), std::move(areas)};
  }
  const Index count = nodes.size();
  return {std::move(nodes), std::vector<double>(count, 1)};
}

}  // namespace voxfit::fem
