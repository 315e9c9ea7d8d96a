#include "fem/mesh/mesh.hpp"

#include <algorithm>
#include <utility>

namespace voxfit::fem {
namespace {

/// Appends the nodes that are marked as `used`, and clears the marks.
void number_plane(Index z, Index row, std::vector<std::uint8_t>& used, std::vector<Id>& number,
                  std::vector<Cell>& nodes) {
  for (Index y = 0; y < used.size() / row; ++y) {
    for (Index x = 0; x < row; ++x) {
      if (std::exchange(used[y * row + x], 0) == 0) continue;
      number[y * row + x] = static_cast<Id>(nodes.size());
      nodes.push_back(cell_at(x, y, z));
    }
  }
}

}  // namespace

std::optional<Id> Solid::find(const Triple<long>& voxel) const {
  Cell cell{};
  for (Index axis = 0; axis < 3; ++axis) {
    if (voxel[axis] < 0 || static_cast<Index>(voxel[axis]) >= size[axis]) return std::nullopt;
    cell[axis] = static_cast<std::uint16_t>(voxel[axis]);
  }
  const auto found = std::lower_bound(
      cells.begin(), cells.end(), sort_key(cell),
      [](const Cell& candidate, std::uint64_t key) { return sort_key(candidate) < key; });
  if (found == cells.end() || *found != cell) return std::nullopt;
  return static_cast<Id>(found - cells.begin());
}

Mesh::Mesh(Solid solid) : Solid(std::move(solid)), x_edges(cells.size()) {
  const Index row = size[0] + 1;
  std::vector<std::uint8_t> used(row * (size[1] + 1));
  std::vector<Id> number(used.size());
  nodes.reserve(cells.size() * 3 / 2);

  // One plane of nodes at a time, between the elements below it and those above.
  Index below = 0;
  Index above = 0;
  for (Index z = 0; below < cells.size(); ++z) {
    Index end = above;
    while (end < cells.size() && cells[end][2] == z) ++end;
    for (Index e = below; e < end; ++e) {
      const Index first = cells[e][1] * row + cells[e][0];
      used[first] = used[first + 1] = used[first + row] = used[first + row + 1] = 1;
    }
    if (below < end) number_plane(z, row, used, number, nodes);
    if (nodes.size() >= most_nodes) throw ModelError("the model has more than 2^30 nodes");
    for (Index e = below; e < end; ++e) {
      const Index first = cells[e][1] * row + cells[e][0];
      x_edges[e][e < above ? 2 : 0] = number[first];
      x_edges[e][e < above ? 3 : 1] = number[first + row];
    }
    below = std::exchange(above, end);
  }
}

std::array<Cell, 2> extent(const std::vector<Cell>& cells) {
  Cell low = cells.front();
  Cell high = low;
  for (const Cell& cell : cells) {
    for (Index axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], cell[axis]);
      high[axis] = std::max(high[axis], cell[axis]);
    }
  }
  return {low, high};
}

Field lump(const Mesh& mesh, const std::vector<double>& values) {
  Field sums(kernels::node_capacity(mesh.node_count()));
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const double share = values[mesh.materials[e]] * mesh.corner_volume();
    for (Index k = 0; k < 8; ++k)
      sums[mesh.corner(e, k)] += kernels::Node<double>{{share, share, share, 0}};
  }
  return sums;
}

kernels::Corners<double> corner_values(const Mesh& mesh, const Field& field, Index element) {
  kernels::Corners<double> values{};
  for (Index k = 0; k < 8; ++k) {
    const auto& node = field[mesh.corner(element, k)];
    values[k] = {node[0], node[1], node[2]};
  }
  return values;
}

}  // namespace voxfit::fem
