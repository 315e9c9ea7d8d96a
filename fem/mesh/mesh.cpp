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

Halo halo_of(const std::vector<Cell>& nodes, const Communicator& comm) {
  if (comm.alone()) return {};
  // The cuts are planes, so only nodes on the faces of a share's box can be shared.
  const auto [low, high] = extent(nodes);
  std::vector<std::pair<Halo::Label, Id>> candidates;
  for (Id node = 0; node < nodes.size(); ++node) {
    bool on_face = false;
    for (Index axis = 0; axis < 3; ++axis)
      on_face |= nodes[node][axis] == low[axis] || nodes[node][axis] == high[axis];
    if (on_face) candidates.emplace_back(sort_key(nodes[node]), node);
  }
  return {comm, std::move(candidates)};
}

}  // namespace

void make_set(std::vector<Cell>& cells) {
  std::ranges::sort(cells, {}, [](const Cell& cell) { return sort_key(cell); });
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
}

std::optional<Id> place_of(const std::vector<Cell>& sorted, const Cell& cell) {
  const auto found = std::lower_bound(
      sorted.begin(), sorted.end(), sort_key(cell),
      [](const Cell& candidate, std::uint64_t key) { return sort_key(candidate) < key; });
  if (found == sorted.end() || *found != cell) return std::nullopt;
  return static_cast<Id>(found - sorted.begin());
}

std::array<Cell, 2> extent(const std::vector<Cell>& cells, const Communicator& comm) {
  std::array<Cell, 2> ends{Cell{UINT16_MAX, UINT16_MAX, UINT16_MAX}, Cell{}};
  const auto extend = [&](const Cell& low, const Cell& high) {
    for (Index axis = 0; axis < 3; ++axis) {
      ends[0][axis] = std::min(ends[0][axis], low[axis]);
      ends[1][axis] = std::max(ends[1][axis], high[axis]);
    }
  };
  for (const Cell& cell : cells) extend(cell, cell);
  for (const auto& [low, high] : comm.gather(std::vector{ends})) extend(low, high);
  return ends;
}

std::optional<Id> Solid::find(const Triple<long>& voxel) const {
  Cell cell{};
  for (Index axis = 0; axis < 3; ++axis) {
    if (voxel[axis] < 0 || static_cast<Index>(voxel[axis]) >= size[axis]) return std::nullopt;
    cell[axis] = static_cast<std::uint16_t>(voxel[axis]);
  }
  return place_of(cells, cell);
}

Mesh::Mesh(Solid solid, const Communicator& comm) : Solid(std::move(solid)), x_edges(cells.size()) {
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
    if (nodes.size() >= most_nodes) throw ModelError("the model has more than 2^30 nodes a rank");
    for (Index e = below; e < end; ++e) {
      const Index first = cells[e][1] * row + cells[e][0];
      x_edges[e][e < above ? 2 : 0] = number[first];
      x_edges[e][e < above ? 3 : 1] = number[first + row];
    }
    below = std::exchange(above, end);
  }
  halo = halo_of(nodes, comm);
  ends = extent(nodes, comm);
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
