#include "fem/mesh/boundary.hpp"

#include <algorithm>

namespace voxfit::fem {
namespace {

std::array<Id, 4> face_nodes(const Mesh& mesh, Index element, Side side) {
  std::array<Id, 4> nodes{};
  Index count = 0;
  for (Index k = 0; k < 8; ++k) {
    if (((k & kernels::bit(side.axis)) != 0) == side.upper)
      nodes[count++] = mesh.corner(element, k);
  }
  return nodes;
}

bool is_exposed(const Mesh& mesh, Index element, Side side) {
  const Cell& cell = mesh.cells[element];
  Triple<long> neighbour{cell[0], cell[1], cell[2]};
  neighbour[side.axis] += side.upper ? 1 : -1;
  return !mesh.find(neighbour);
}

}  // namespace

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

Region face_region(const Mesh& mesh, Side side, Index depth) {
  std::vector<Id> visible = visible_elements(mesh, side);
  std::erase(visible, no_id);
  const auto distance = [&](Id element) -> Index {
    const Index level = mesh.cells[element][side.axis];
    return side.upper ? mesh.size[side.axis] - level : level;
  };
  Index nearest = most_voxels_a_side + 1;
  for (const Id element : visible) nearest = std::min(nearest, distance(element));

  std::erase_if(visible, [&](Id element) { return distance(element) - nearest > depth; });
  return face_region(mesh, side, visible);
}

Region face_region(const Mesh& mesh, Side side, const std::vector<Id>& elements) {
  std::vector<Id> corners;
  for (const Id element : elements) {
    for (const Id node : face_nodes(mesh, element, side)) corners.push_back(node);
  }
  std::sort(corners.begin(), corners.end());
  Region region;
  for (const Id node : corners) {
    if (region.nodes.empty() || region.nodes.back() != node) {
      region.nodes.push_back(node);
      region.areas.push_back(0);
    }
    ++region.areas.back();
  }
  return region;
}

Region node_region(const Mesh& mesh, std::vector<Id> nodes) {
  std::vector<Id> place(mesh.node_count(), no_id);
  for (Index i = 0; i < nodes.size(); ++i) place[nodes[i]] = static_cast<Id>(i);

  std::vector<double> exposed(nodes.size());
  std::vector<double> cut(nodes.size());
  for (Index e = 0; e < mesh.element_count(); ++e) {
    // Every face has corner 0 or corner 7.
    if (place[mesh.corner(e, 0)] == no_id && place[mesh.corner(e, 7)] == no_id) continue;
    for (Index face = 0; face < 6; ++face) {
      const Side side{face / 2, face % 2 == 1};
      const auto corners = face_nodes(mesh, e, side);
      if (std::any_of(corners.begin(), corners.end(), [&](Id n) { return place[n] == no_id; })) {
        continue;
      }
      std::vector<double>& areas = is_exposed(mesh, e, side) ? exposed : cut;
      for (const Id node : corners) areas[place[node]] += 1 / mesh.spacing[side.axis];
    }
  }
  for (std::vector<double>* areas : {&exposed, &cut}) {
    if (std::any_of(areas->begin(), areas->end(), [](double area) { return area > 0; })) {
      return {std::move(nodes), std::move(*areas)};
    }
  }
  const Index count = nodes.size();
  return {std::move(nodes), std::vector<double>(count, 1)};
}

}  // namespace voxfit::fem
