#include "fem/coarsening.hpp"

#include <algorithm>
#include <tuple>

namespace voxfit::fem {
namespace {

using kernels::moment_of;

Cell parent_of(const Cell& cell) { return cell_at(cell[0] / 2, cell[1] / 2, cell[2] / 2); }

/// The finer elements in each cell of the coarser box, empty cells included.
Groups group_by_cell(const std::vector<Cell>& cells) {
  const Cell last = parent_of(extent(cells)[1]);
  const Index row = last[0] + Index{1};
  const Index plane = row * (last[1] + Index{1});
  return group_by(cells.size(), plane * (last[2] + Index{1}), [&](Index e) {
    const Cell cell = parent_of(cells[e]);
    return cell[2] * plane + cell[1] * row + cell[0];
  });
}

/// Voxels of one cell all meet at its centre.
void add_pieces(const Mesh& finer, std::span<const Id> in_cell, CoarseMesh& coarse) {
  coarse.cells.push_back(parent_of(finer.cells[in_cell[0]]));
  coarse.children.items.insert(coarse.children.items.end(), in_cell.begin(), in_cell.end());
  coarse.children.close_group();
}

void add_pieces(const CoarseMesh& finer, std::span<const Id> in_cell, CoarseMesh& coarse) {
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
  auto& items = coarse.children.items;
  Index placed = items.size();
  items.insert(items.end(), in_cell.begin(), in_cell.end());
  while (placed < items.size()) {
    // Grows a piece from the first child left, moving those that meet it to the front.
    for (Index member = placed++; member < placed; ++member) {
      for (Index other = placed; other < items.size(); ++other) {
        if (meet(items[member], items[other])) std::swap(items[placed++], items[other]);
      }
    }
    coarse.cells.push_back(parent_of(finer.cells[in_cell[0]]));
    coarse.children.start.push_back(static_cast<Id>(placed));
  }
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

/// Two elements that share a finer node must interpolate it alike, so they share the corners that
/// have weight there. No other corners are joined.
template <class Finer>
void join_corners(const Finer& finer, CoarseMesh& coarse) {
  coarse.owners.assign(finer.node_count(), no_id);
  coarse.points.resize(finer.node_count());
  DisjointSets sets(8 * coarse.element_count());
  for (Index e = 0; e < coarse.element_count(); ++e) {
    std::array<Id, kernels::moment_count> last_at_point{};
    last_at_point.fill(no_id);
    for (const Id child : coarse.children[e]) {
      for (Index k = 0; k < 8; ++k) {
        const Index point = moment_of(coarse.octants[child], k);
        const Id node = finer.corner(child, k);
        if (std::exchange(last_at_point[point], node) == node) continue;
        if (coarse.owners[node] == no_id) {
          coarse.owners[node] = static_cast<Id>(e);
          coarse.points[node] = static_cast<std::uint8_t>(point);
          continue;
        }
        const auto [midway, upper] = point_axes[point];
        const Index there = 8 * Index{coarse.owners[node]} + point_axes[coarse.points[node]].upper;
        for (Index free = midway;; free = (free - 1) & midway) {
          sets.unite(8 * e + upper + free, there + free);
          if (free == 0) break;
        }
      }
    }
  }
  std::tie(coarse.corners, coarse.nodes) = std::move(sets).number();
}

template <class Finer>
CoarseMesh coarsen_level(const Finer& finer) {
  CoarseMesh coarse;
  coarse.octants.reserve(finer.element_count());
  for (const Cell& cell : finer.cells) {
    coarse.octants.push_back(cell[0] % 2 + cell[1] % 2 * 2 + cell[2] % 2 * 4);
  }
  const Groups by_cell = group_by_cell(finer.cells);
  coarse.children.items.reserve(finer.element_count());
  for (Index cell = 0; cell < by_cell.size(); ++cell) {
    if (!by_cell[cell].empty()) add_pieces(finer, by_cell[cell], coarse);
  }
  join_corners(finer, coarse);
  return coarse;
}

}  // namespace

CoarseMesh coarsen(const Mesh& finer) { return coarsen_level(finer); }
CoarseMesh coarsen(const CoarseMesh& finer) { return coarsen_level(finer); }

}  // namespace voxfit::fem
