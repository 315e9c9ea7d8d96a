#include "fem/mesh/partition.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

/// For each axis, the weight of the elements in each plane.
Triple<std::vector<double>> weigh_planes(const Solid& solid, std::span<const Id> elements,
                                         Index run_weight, const Communicator& comm) {
  Triple<std::vector<Index>> own;
  for (Index axis = 0; axis < 3; ++axis) own[axis].resize(solid.size[axis]);
  for (const Id element : elements) {
    const Cell cell = solid.cells[element];
    const bool follows = element > 0 && sort_key(solid.cells[element - 1]) + 1 == sort_key(cell);
    VOXFIT_UNROLL
    for (Index axis = 0; axis < 3; ++axis) own[axis][cell[axis]] += follows ? 1 : 1 + run_weight;
  }
  Triple<std::vector<double>> counts;
  for (Index axis = 0; axis < 3; ++axis) {
    counts[axis].assign(own[axis].begin(), own[axis].end());
    comm.sum(counts[axis]);
  }
  return counts;
}

// NOLINTNEXTLINE(misc-no-recursion)
void bisect(const Solid& solid, std::span<Id> elements, Index count, Index run_weight,
            const Communicator& comm, std::vector<Id>& start) {
  if (count == 1 || comm.count(elements.size()) == 1)
    return start.push_back(start.back() + static_cast<Id>(elements.size()));
  const auto counts = weigh_planes(solid, elements, run_weight, comm);
  const double all = std::reduce(counts[0].begin(), counts[0].end());
  const Index lower_count = count / 2;
  const double wanted = all * static_cast<double>(lower_count) / static_cast<double>(count);

  // A cut costs the elements beside it, whose nodes it shares, and those that it misplaces.
  std::tuple<double, Index, Index> best{HUGE_VAL, 0, 0};
  for (Index axis = 0; axis < 3; ++axis) {
    // Cuts across x shorten the rows that a CPU's lanes follow.
    const double price = axis == 0 ? 1.2 : axis == 1 ? 1.1 : 1;
    double below = 0;
    for (Index plane = 1; plane < solid.size[axis]; ++plane) {
      below += counts[axis][plane - 1];
      if (below == 0 || below == all) continue;
      const double beside = counts[axis][plane - 1] + counts[axis][plane];
      best = std::min(best, {price * beside + 2 * std::abs(below - wanted), axis, plane});
    }
  }
  const auto middle = std::stable_partition(elements.begin(), elements.end(), [&](Id element) {
    return solid.cells[element][std::get<1>(best)] < std::get<2>(best);
  });
  bisect(solid, {elements.begin(), middle}, lower_count, run_weight, comm, start);
  bisect(solid, {middle, elements.end()}, count - lower_count, run_weight, comm, start);
}

}  // namespace

Groups bisect(const Solid& solid, Index count, const Communicator& comm, Index run_weight) {
  Groups groups{{0}, std::vector<Id>(solid.element_count())};
  std::iota(groups.items.begin(), groups.items.end(), 0);
  bisect(solid, groups.items, count, run_weight, comm, groups.start);
  return groups;
}

Submesh::Submesh(const Mesh& whole, std::span<const Id> own)
    : mesh(select(whole, own)), elements(own.begin(), own.end()), nodes(mesh.node_count()) {
  for (Index e = 0; e < own.size(); ++e) {
    for (Index k = 0; k < 8; ++k) nodes[mesh.corner(e, k)] = whole.corner(own[e], k);
  }
}

}  // namespace voxfit::fem
