#include "fem/solvers/multigrid/coarsening.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {
namespace {

using kernels::moment_of;

Cell parent_of(const Cell& cell) { return cell_at(cell[0] / 2, cell[1] / 2, cell[2] / 2); }

/// The voxels of one cell all meet at its centre, so they make one coarse element.
void split_cell(const Mesh& /*finer*/, const CoarseMesh& /*coarse*/, std::span<Id> in_cell,
                std::vector<Id>& sizes) {
  sizes.push_back(static_cast<Id>(in_cell.size()));
}

/// Sorts a cell's children into unconnected components, and appends each component's size.
void split_cell(const CoarseMesh& finer, const CoarseMesh& coarse, std::span<Id> in_cell,
                std::vector<Id>& sizes) {
  // Two children can only share a node that lies at the same point of the cell.
  const auto meet = [&](Id a, Id b) {
    const Index apart = coarse.octants[a] ^ coarse.octants[b];
    for (Index k = 0; k < 8; ++k) {
      if (((k ^ coarse.octants[b]) & apart) == 0 &&
          finer.corner(a, k) == finer.corner(b, k ^ apart)) {
        return true;
      }
    }
    return false;
  };
  for (Index placed = 0; placed < in_cell.size();) {
    // Grows a component from the first child left, moving those that meet it to the front.
    const Index first = placed++;
    for (Index member = first; member < placed; ++member) {
      for (Index other = placed; other < in_cell.size(); ++other) {
        if (meet(in_cell[member], in_cell[other])) std::swap(in_cell[placed++], in_cell[other]);
      }
    }
    sizes.push_back(static_cast<Id>(placed - first));
  }
}

/// Orders the children of one coarse plane, and returns how many each of its elements has.
template <class Finer>
std::vector<Id> gather_plane(const Finer& finer, Index z, CoarseMesh& coarse) {
  const auto start_of = [&](Index plane) -> Index {
    const auto below = [&](const Cell& cell) { return Index{cell[2]} / 2 < plane; };
    return std::ranges::partition_point(finer.cells, below) - finer.cells.begin();
  };
  const Index first = start_of(z);
  const std::span<const Cell> cells(finer.cells.data() + first, start_of(z + 1) - first);
  Index row = 0;
  Index rows = 0;
  for (Index i = 0; i < cells.size(); ++i) {
    coarse.octants[first + i] = cells[i][0] % 2 + cells[i][1] % 2 * 2 + cells[i][2] % 2 * 4;
    row = std::max<Index>(row, cells[i][0] / 2 + 1);
    rows = std::max<Index>(rows, cells[i][1] / 2 + 1);
  }
  const Groups by_cell = group_by(cells.size(), row * rows,
                                  [&](Index i) { return cells[i][1] / 2 * row + cells[i][0] / 2; });
  const std::span<Id> children(coarse.children.items.data() + first, cells.size());
  for (Index i = 0; i < children.size(); ++i) children[i] = first + by_cell.items[i];
  std::vector<Id> sizes;
  for (Index cell = 0; cell < by_cell.size(); ++cell) {
    if (by_cell[cell].empty()) continue;
    split_cell(finer, coarse, children.subspan(by_cell.start[cell], by_cell[cell].size()), sizes);
  }
  return sizes;
}

/// Of each of the 27 points: the axes along which it lies midway, and those at whose upper end.
struct PointAxes {
  Index midway = 0;
  Index upper = 0;
};

constexpr auto point_axes = [] {
  std::array<PointAxes, kernels::moment_count> axes{};
  for (Index j = 0; j < 8; ++j) {
    for (Index k = 0; k < 8; ++k) axes[moment_of(j, k)] = {j ^ k, j & k};
  }
  return axes;
}();

/// Calls visit(point, node) for the finer nodes at an element's points `from` up to `to`. Voxels
/// have only one node at a point.
template <class Visit>
void for_finer_nodes(const Mesh& finer, const CoarseMesh& coarse, Index element, Index from,
                     Index to, const Visit& visit) {
  std::array<Id, kernels::moment_count> nodes;
  std::uint32_t present = 0;
  for (const Id child : coarse.children[element]) {
    const Index first = moment_of(coarse.octants[child], 0);
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; ++k) nodes[first + moment_of(0, k)] = finer.corner(child, k);
    // The points of the first child.
    present |= 0b11'011'000'011'011U << first;
  }
  for (present &= (1U << to) - (1U << from); present != 0; present &= present - 1)
    visit(std::countr_zero(present), nodes[std::countr_zero(present)]);
}

template <class Visit>
void for_finer_nodes(const CoarseMesh& finer, const CoarseMesh& coarse, Index element, Index from,
                     Index to, const Visit& visit) {
  std::array<Id, kernels::moment_count> last_at_point{};
  last_at_point.fill(no_id);
  for (const Id child : coarse.children[element]) {
    for (Index k = 0; k < 8; ++k) {
      const Index point = moment_of(coarse.octants[child], k);
      const Id node = finer.corner(child, k);
      if (point >= from && point < to && std::exchange(last_at_point[point], node) != node)
        visit(point, node);
    }
  }
}

/// Two elements that share a finer node must interpolate it alike, so they share the corners that
/// have weight there. No other corners are joined.
template <class Finer>
void join_corners(const Finer& finer, Index element, Index from, Index to, CoarseMesh& coarse,
                  DisjointSets& sets) {
  // Most corners have weight at several points, and are soon known to be joined already.
  std::array<Id, 8> roots{};
  roots.fill(no_id);
  for_finer_nodes(finer, coarse, element, from, to, [&](Index point, Id node) {
    if (coarse.owners[node] == no_id) {
      coarse.owners[node] = static_cast<Id>(element);
      coarse.points[node] = static_cast<std::uint8_t>(point);
      return;
    }
    const auto [midway, upper] = point_axes[point];
    const Index there = 8 * Index{coarse.owners[node]} + point_axes[coarse.points[node]].upper;
    for (Index free = midway;; free = (free - 1) & midway) {
      if (sets.parent(there + free) != roots[upper + free])
        roots[upper + free] = sets.unite(8 * element + upper + free, there + free);
      if (free == 0) break;
    }
  });
}

/// A plane's elements meet other planes only at their lowest nine points, where they join the top
/// of the plane below. With those left for a second pass, no two threads touch one set.
template <class Finer>
void number_nodes(const Finer& finer, const std::vector<Index>& plane_start, CoarseMesh& coarse) {
  coarse.owners.assign(finer.node_count(), no_id);
  coarse.points.resize(finer.node_count());
  DisjointSets sets(8 * coarse.element_count());
  for (const auto& points : {std::array<Index, 2>{9, 27}, std::array<Index, 2>{0, 9}}) {
    kernels::in_parallel(plane_start.size() - 1, [&](Index z) {
      for (Index e = plane_start[z]; e < plane_start[z + 1]; ++e)
        join_corners(finer, e, points[0], points[1], coarse, sets);
    });
  }
  std::vector<Id> number;
  std::tie(number, coarse.nodes) = std::move(sets).number();
  coarse.corners.resize(coarse.element_count());
  kernels::in_parallel(coarse.corners.size(),
                       [&](Index e) { std::copy_n(&number[8 * e], 8, coarse.corners[e].begin()); });
}

template <class Number>
void renumber(CoarseMesh& mesh, const std::vector<Number>& number) {
  for (auto& corners : mesh.corners) {
    for (Id& corner : corners) corner = static_cast<Id>(number[corner]);
  }
}

/// Numbers the nodes in rows along x, so that a CPU can move both ends of an edge at once. Where a
/// row forks, only its first branch follows on.
void number_along_x(CoarseMesh& mesh) {
  std::vector<Id> next(mesh.nodes, no_id);
  std::vector<std::uint8_t> follows(mesh.nodes);
  for (const auto& corners : mesh.corners) {
    VOXFIT_UNROLL
    for (Index k = 0; k < 8; k += 2) {
      if (next[corners[k]] != no_id || follows[corners[k + 1]] != 0) continue;
      next[corners[k]] = corners[k + 1];
      follows[corners[k + 1]] = 1;
    }
  }
  std::vector<Id> number(mesh.nodes);
  Id count = 0;
  for (Id first = 0; first < mesh.nodes; ++first) {
    if (follows[first] != 0) continue;
    for (Id node = first; node != no_id; node = next[node]) number[node] = count++;
  }
  renumber(mesh, number);
}

/// For each of the finer halo's nodes, eight places with the coarse nodes that have weight there,
/// or no_id.
std::vector<Id> nodes_behind(const Halo& finer, const CoarseMesh& coarse) {
  std::vector<Id> behind(8 * finer.nodes().size(), no_id);
  for (Index i = 0; i < behind.size(); ++i) {
    const Id node = finer.nodes()[i / 8];
    const auto [midway, upper] = point_axes[coarse.points[node]];
    if ((i % 8 & ~midway) == 0) behind[i] = coarse.corner(coarse.owners[node], upper + i % 8);
  }
  return behind;
}

/// Applies the rule of `join_corners` between ranks. Joined nodes pass on their least label, until
/// all have it. That may also join two nodes of one rank.
void join_ranks(const Halo& finer, CoarseMesh& coarse) {
  const Communicator& comm = finer.comm();
  const std::vector<Id> behind = nodes_behind(finer, coarse);
  std::vector<Halo::Label> labels(coarse.nodes);
  std::iota(labels.begin(), labels.end(), comm.rank() << 32);
  std::vector<Halo::Label> least(behind.size());
  for (bool changed = true; comm.any(std::exchange(changed, false));) {
    for (Index i = 0; i < behind.size(); ++i) least[i] = behind[i] == no_id ? 0 : labels[behind[i]];
    finer.take_least(least);
    for (Index i = 0; i < behind.size(); ++i) {
      if (behind[i] == no_id || least[i] >= labels[behind[i]]) continue;
      labels[behind[i]] = least[i];
      changed = true;
    }
  }

  std::map<Halo::Label, Id> labelled;
  DisjointSets sets(coarse.nodes);
  for (const Id node : behind) {
    if (node != no_id) sets.unite(node, labelled.try_emplace(labels[node], node).first->second);
  }
  std::vector<Id> number;
  std::tie(number, coarse.nodes) = std::move(sets).number();
  renumber(coarse, number);
  for (auto& [label, node] : labelled) node = number[node];
  coarse.halo = {comm, {labelled.begin(), labelled.end()}};
}

template <class Finer>
CoarseMesh coarsen_level(const Finer& finer) {
  CoarseMesh coarse;
  coarse.octants.resize(finer.element_count());
  coarse.children.items.resize(finer.element_count());
  std::vector<std::vector<Id>> sizes(finer.cells.back()[2] / 2 + 1);
  kernels::in_parallel(sizes.size(), [&](Index z) { sizes[z] = gather_plane(finer, z, coarse); });

  std::vector<Index> plane_start{0};
  for (const std::vector<Id>& plane : sizes)
    plane_start.push_back(plane_start.back() + plane.size());
  Groups& children = coarse.children;
  children.start.reserve(plane_start.back() + 1);
  for (const std::vector<Id>& plane : sizes) {
    for (const Id size : plane) children.start.push_back(children.start.back() + size);
  }
  coarse.cells.resize(children.size());
  kernels::in_parallel(children.size(),
                       [&](Index e) { coarse.cells[e] = parent_of(finer.cells[children[e][0]]); });
  number_nodes(finer, plane_start, coarse);
  if constexpr (std::is_same_v<Finer, CoarseMesh>) number_along_x(coarse);
  if (!finer.halo.comm().alone()) join_ranks(finer.halo, coarse);
  return coarse;
}

}  // namespace

CoarseMesh coarsen(const Mesh& finer) { return coarsen_level(finer); }
CoarseMesh coarsen(const CoarseMesh& finer) { return coarsen_level(finer); }

kernels::PointWeights point_weights() {
  kernels::PointWeights weights{};
  for (Index j = 0; j < 8; ++j) {
    for (Index k = 0; k < 8; ++k) {
      // Point (j, k) lies midway between corners j and k.
      const Index midway = j ^ k;
      weights[kernels::moment_of(j, k)][k] = 1.0F / static_cast<float>(1 << std::popcount(midway));
    }
  }
  return weights;
}

Triple<float> inverse_cell_size(const Solid& finest, Index level) {
  const Point spacing = finest.unit_spacing();
  Triple<float> inverse{};
  for (Index axis = 0; axis < 3; ++axis)
    inverse[axis] = static_cast<float>(std::ldexp(1 / spacing[axis], -static_cast<int>(level)));
  return inverse;
}

Index whole_node_count(const CoarseMesh& mesh) {
  return mesh.halo.comm().count(std::ranges::count(mesh.halo.owned(mesh.nodes), true));
}

void share_all_nodes(CoarseMesh& mesh) {
  const Communicator comm = mesh.halo.comm();
  const std::vector<bool> owned = mesh.halo.owned(mesh.nodes);
  const Index own_count = std::ranges::count(owned, true);
  Index next = comm.count_before(own_count);
  std::vector<Halo::Label> number(mesh.nodes);
  for (Index node = 0; node < mesh.nodes; ++node) number[node] = owned[node] ? next++ : 0;
  mesh.halo.combine_at_nodes(number, std::plus());

  renumber(mesh, number);
  mesh.nodes = comm.count(own_count);
  std::vector<std::pair<Halo::Label, Id>> all(mesh.nodes);
  for (Id node = 0; node < mesh.nodes; ++node) all[node] = {node, node};
  mesh.halo = {comm, std::move(all)};
}

}  // namespace voxfit::fem
