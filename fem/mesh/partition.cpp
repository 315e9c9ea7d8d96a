#include "fem/mesh/partition.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace voxfit::fem {
namespace {

/// For each axis, how many of the elements lie in each plane.
Triple<std::vector<Index>> count_planes(const Solid& solid, std::span<const Id> elements) {
  Triple<std::vector<Index>> counts;
  for (Index axis = 0; axis < 3; ++axis) counts[axis].resize(solid.size[axis]);
  for (const Id element : elements) {
    for (Index axis = 0; axis < 3; ++axis) ++counts[axis][solid.cells[element][axis]];
  }
  return counts;
}

// NOLINTNEXTLINE(misc-no-recursion)
void bisect(const Solid& solid, std::span<Id> elements, Index count, std::vector<Id>& start) {
  if (count == 1 || elements.size() == 1)
    return start.push_back(start.back() + static_cast<Id>(elements.size()));
  const Index lower_count = count / 2;
  const double wanted =
      static_cast<double>(elements.size() * lower_count) / static_cast<double>(count);

  // A cut costs the elements beside it, whose nodes it shares, and those that it misplaces.
  const auto counts = count_planes(solid, elements);
  std::tuple<double, Index, Index> best{HUGE_VAL, 0, 0};
  for (Index axis = 0; axis < 3; ++axis) {
    // Cuts across x shorten the rows that a CPU's lanes follow.
    const double price = axis == 0 ? 1.2 : axis == 1 ? 1.1 : 1;
    Index below = 0;
    for (Index plane = 1; plane < solid.size[axis]; ++plane) {
      below += counts[axis][plane - 1];
      if (below == 0 || below == elements.size()) continue;
      const auto beside = static_cast<double>(counts[axis][plane - 1] + counts[axis][plane]);
      best = std::min(
          best, {price * beside + 2 * std::abs(static_cast<double>(below) - wanted), axis, plane});
    }
  }
  const auto middle = std::stable_partition(elements.begin(), elements.end(), [&](Id element) {
    return solid.cells[element][std::get<1>(best)] < std::get<2>(best);
  });
  bisect(solid, {elements.begin(), middle}, lower_count, start);
  bisect(solid, {middle, elements.end()}, count - lower_count, start);
}

Solid select(const Solid& whole, std::span<const Id> elements) {
  Solid solid{whole.size, whole.spacing, whole.material_count, std::vector<Cell>(elements.size()),
              std::vector<MaterialId>(elements.size())};
  for (Index e = 0; e < elements.size(); ++e) {
    solid.cells[e] = whole.cells[elements[e]];
    solid.materials[e] = whole.materials[elements[e]];
  }
  return solid;
}

Id place_among(const std::vector<Id>& sorted, Id item) {
  const auto found = std::ranges::lower_bound(sorted, item);
  return found != sorted.end() && *found == item ? static_cast<Id>(found - sorted.begin()) : no_id;
}

}  // namespace

Groups bisect(const Solid& solid, Index count) {
  Groups groups{{0}, std::vector<Id>(solid.element_count())};
  std::iota(groups.items.begin(), groups.items.end(), 0);
  bisect(solid, groups.items, count, groups.start);
  return groups;
}

Submesh::Submesh(const Mesh& whole, std::span<const Id> own)
    : mesh(select(whole, own)),
      elements(own.begin(), own.end()),
      nodes(mesh.node_count()),
      owned_(nodes.size(), true) {
  for (Index e = 0; e < own.size(); ++e) {
    for (Index k = 0; k < 8; ++k) nodes[mesh.corner(e, k)] = whole.corner(own[e], k);
  }
}

Submesh::Submesh(const Mesh& whole, std::span<const Id> own, const Communicator& comm)
    : Submesh(whole, own) {
  // The cuts are planes, so only nodes on the faces of the submesh's box can be shared.
  const auto [low, high] = extent(mesh.nodes);
  std::vector<std::pair<Halo::Label, Id>> candidates;
  for (Id node = 0; node < nodes.size(); ++node) {
    bool on_face = false;
    for (Index axis = 0; axis < 3; ++axis)
      on_face |= mesh.nodes[node][axis] == low[axis] || mesh.nodes[node][axis] == high[axis];
    if (on_face) candidates.emplace_back(nodes[node], node);
  }
  mesh.halo = {comm, std::move(candidates)};
  owned_ = mesh.halo.owned(nodes.size());
}

Id Submesh::element_of(Id whole) const { return place_among(elements, whole); }
Id Submesh::node_of(Id whole) const { return place_among(nodes, whole); }

Id Submesh::owned_node_of(Id whole) const {
  const Id node = node_of(whole);
  return node != no_id && owned_[node] ? node : no_id;
}

}  // namespace voxfit::fem
