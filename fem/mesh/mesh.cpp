#include "fem/mesh/mesh.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "fem/mesh/pieces.hpp"

namespace voxfit::fem {
namespace {

/// The elements below a plane of nodes are `below` up to `above`, and those above it end at `end`.
struct Layers {
  Index below, above, end;
};

Layers layers_at(const std::vector<Cell>& cells, Index z) {
  const auto start_of = [&](Index layer) -> Index {
    return std::ranges::partition_point(cells, [&](const Cell& cell) { return cell[2] < layer; }) -
           cells.begin();
  };
  return {start_of(std::max<Index>(z, 1) - 1), start_of(z), start_of(z + 1)};
}

/// Returns the nodes of a plane, and gives the elements their edges there, counted from its first.
std::vector<Cell> number_plane(Mesh& mesh, Index z) {
  const auto [below, above, end] = layers_at(mesh.cells, z);
  if (below == end) return {};
  const Index row = mesh.size[0] + 1;
  const auto place_of = [&](Index e) { return mesh.cells[e][1] * row + mesh.cells[e][0]; };
  std::vector<Id> number(row * (mesh.size[1] + 1));
  for (Index e = below; e < end; ++e) {
    Id* first = &number[place_of(e)];
    first[0] = first[1] = first[row] = first[row + 1] = 1;
  }
  std::vector<Cell> nodes;
  for (Index y = 0; y <= mesh.size[1]; ++y) {
    for (Index x = 0; x < row; ++x) {
      if (number[y * row + x] == 0) continue;
      number[y * row + x] = static_cast<Id>(nodes.size());
      nodes.push_back(cell_at(x, y, z));
    }
  }
  for (Index e = below; e < end; ++e) {
    mesh.x_edges[e][e < above ? 2 : 0] = number[place_of(e)];
    mesh.x_edges[e][e < above ? 3 : 1] = number[place_of(e) + row];
  }
  return nodes;
}

Halo halo_of(const std::vector<Cell>& nodes, const Communicator& comm) {
  if (comm.alone()) return {};
  const auto planes = cut_planes(nodes, comm);
  const auto on_face = [&](Index node) {
    bool found = false;
    for (Index axis = 0; axis < 3; ++axis)
      found |= nodes[node][axis] == planes[0][axis] || nodes[node][axis] == planes[1][axis];
    return found;
  };
  std::vector<std::pair<Halo::Label, Id>> candidates;
  for (const Id node : indices_where(nodes.size(), on_face))
    candidates.emplace_back(sort_key(nodes[node]), node);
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

std::vector<Id> places_of(const std::vector<Cell>& sorted, const std::vector<Cell>& cells) {
  std::vector<Id> places;
  places.reserve(cells.size());
  auto next = sorted.begin();
  for (const Cell& cell : cells) {
    // The nodes of a face mostly follow each other.
    if (next != sorted.end() && *next != cell)
      next = std::ranges::lower_bound(next, sorted.end(), sort_key(cell), {}, sort_key);
    const bool found = next != sorted.end() && *next == cell;
    places.push_back(found ? static_cast<Id>(next++ - sorted.begin()) : no_id);
  }
  return places;
}

std::array<Cell, 2> extent(const std::vector<Cell>& cells, const Communicator& comm) {
  const auto extend = [](std::array<Cell, 2>& ends, const Cell& low, const Cell& high) {
    VOXFIT_UNROLL
    for (Index axis = 0; axis < 3; ++axis) {
      ends[0][axis] = std::min(ends[0][axis], low[axis]);
      ends[1][axis] = std::max(ends[1][axis], high[axis]);
    }
  };
  constexpr std::array<Cell, 2> nothing{Cell{UINT16_MAX, UINT16_MAX, UINT16_MAX}, Cell{}};
  const auto of_piece = [&](Index begin, Index end) {
    // Eight cells fill whole vector registers.
    using Eight = Eigen::Array<std::uint16_t, 3 * 8, 1>;
    Eight low = Eight::Constant(UINT16_MAX);
    Eight high = Eight::Zero();
    for (; begin + 8 <= end; begin += 8) {
      low = low.min(Eight::Map(cells[begin].data()));
      high = high.max(Eight::Map(cells[begin].data()));
    }
    std::array<Cell, 2> own = nothing;
    for (Eigen::Index i = 0; i < low.size(); i += 3)
      extend(own, {low(i), low(i + 1), low(i + 2)}, {high(i), high(i + 1), high(i + 2)});
    for (; begin < end; ++begin) extend(own, cells[begin], cells[begin]);
    return own;
  };
  std::array<Cell, 2> all = nothing;
  for (const auto& [low, high] : in_pieces(cells.size(), of_piece)) extend(all, low, high);
  for (const auto& [low, high] : comm.gather(std::vector{all})) extend(all, low, high);
  return all;
}

std::array<Triple<int>, 2> cut_planes(const std::vector<Cell>& cells, const Communicator& comm) {
  const auto own = extent(cells);
  const auto all = extent(cells.empty() ? cells : std::vector{own[0], own[1]}, comm);
  std::array<Triple<int>, 2> planes{};
  for (Index end = 0; end < 2; ++end) {
    for (Index axis = 0; axis < 3; ++axis)
      planes[end][axis] = own[end][axis] == all[end][axis] ? -1 : own[end][axis];
  }
  return planes;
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
  std::vector<std::vector<Cell>> planes(cells.empty() ? 0 : cells.back()[2] + 2);
  kernels::in_parallel(planes.size(), [&](Index z) { planes[z] = number_plane(*this, z); });
  std::vector<Index> first{0};
  for (const std::vector<Cell>& plane : planes) first.push_back(first.back() + plane.size());
  if (first.back() >= most_nodes) throw ModelError("the model has more than 2^30 nodes a rank");
  nodes = concatenated(planes);
  kernels::in_parallel(cells.size(), [&](Index e) {
    for (Index k = 0; k < 4; ++k) x_edges[e][k] += static_cast<Id>(first[cells[e][2] + k / 2]);
  });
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
