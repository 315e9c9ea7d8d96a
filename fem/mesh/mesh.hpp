// The solid voxels of an image, as elements and nodes.
//
// Positions are in the mesh's frame: millimetres along the image's axes from the outer corner of
// voxel (0, 0, 0).
#pragma once

#include <cmath>
#include <optional>
#include <stdexcept>
#include <vector>

#include "fem/ranks/halo.hpp"
#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::fem {

using kernels::MaterialId;
using kernels::no_id;
using kernels::NodeRef;
using kernels::Triple;
using Point = Triple<double>;

/// The indices of a voxel or a node.
using Cell = Triple<std::uint16_t>;

inline constexpr Index most_voxels_a_side = 65534;
inline constexpr Index most_nodes = Index{1} << 30;
/// How far from a voxel or a box, in voxels, a point still counts as inside.
inline constexpr double inside_tolerance = 1e-3;

/// A model that has no answer, through a fault of its description.
class ModelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline Cell cell_at(Index x, Index y, Index z) {
  return {static_cast<std::uint16_t>(x), static_cast<std::uint16_t>(y),
          static_cast<std::uint16_t>(z)};
}

/// Cells sort by z, then y, then x.
inline std::uint64_t sort_key(const Cell& cell) {
  return std::uint64_t{cell[2]} << 32 | std::uint64_t{cell[1]} << 16 | cell[0];
}

struct Side {
  Index axis;
  bool upper;

  bool operator==(const Side&) const = default;
  std::array<Index, 2> other_axes() const { return {axis == 0 ? 1U : 0U, axis == 2 ? 1U : 2U}; }
};

/// Corner k of a voxel.
inline Cell corner_of(const Cell& voxel, Index k) {
  return cell_at(voxel[0] + k % 2, voxel[1] + k / 2 % 2, voxel[2] + k / 4);
}

/// Sorts the cells, and drops those that repeat.
void make_set(std::vector<Cell>& cells);
/// Where a cell stands among sorted ones.
std::optional<Id> place_of(const std::vector<Cell>& sorted, const Cell& cell);
/// The same for many cells, which are a sorted set too, with no_id for those that are not there.
std::vector<Id> places_of(const std::vector<Cell>& sorted, const std::vector<Cell>& cells);

/// The lowest and the highest index along each axis, of the cells of all ranks.
std::array<Cell, 2> extent(const std::vector<Cell>& cells, const Communicator& comm = {});
/// The same for this rank's cells alone, and -1 where no other rank's go further. Shares are cut
/// by planes, so they meet nowhere else.
std::array<Triple<int>, 2> cut_planes(const std::vector<Cell>& cells, const Communicator& comm);

struct Solid {
  Triple<Index> size{};  ///< of the whole box, in voxels
  Point spacing{};
  Index material_count = 0;
  std::vector<Cell> cells;  ///< sorted
  std::vector<MaterialId> materials;

  Index element_count() const { return cells.size(); }
  /// The part of a voxel that each of its corners stands for.
  double corner_volume() const { return spacing[0] * spacing[1] * spacing[2] / 8; }
  /// The edge of a cube with a voxel's volume.
  double voxel_length() const { return std::cbrt(spacing[0] * spacing[1] * spacing[2]); }
  /// The spacing of voxels of the same shape whose volume is 1.
  Point unit_spacing() const {
    // By ratios, which leave a cube's exactly 1.
    const double y = spacing[1] / spacing[0];
    const double z = spacing[2] / spacing[0];
    const double length = std::cbrt(y * z);
    return {1 / length, y / length, z / length};
  }
  Point position(const Cell& node) const {
    return {node[0] * spacing[0], node[1] * spacing[1], node[2] * spacing[2]};
  }
  /// The element at these voxel indices, which may lie outside the box.
  std::optional<Id> find(const Triple<long>& voxel) const;
};

struct Mesh : Solid {
  /// With several ranks, each passes its share. Planes of voxels must part the shares.
  explicit Mesh(Solid solid, const Communicator& comm = {});

  std::vector<Cell> nodes;                 ///< sorted
  std::vector<std::array<Id, 4>> x_edges;  ///< corners 0, 2, 4 and 6; the others follow them
  Halo halo;                               ///< where the mesh is one rank's share of a model
  std::array<Cell, 2> ends;                ///< the extent of the whole model's nodes

  const Communicator& comm() const { return halo.comm(); }
  Index node_count() const { return nodes.size(); }
  Id corner(Index element, Index k) const {
    return x_edges[element][k / 2] + static_cast<Id>(k % 2);
  }
  using Solid::position;
  Point position(Index node) const { return position(nodes[node]); }
};

/// A vector at every node, on the host.
using Field = std::vector<kernels::Node<double>>;

/// A field is also a flat array with four entries a node: three components and a zero.
inline Id entry_of(Index node, Index component) { return static_cast<Id>(4 * node + component); }
inline Id entry_node(Id entry) { return entry / 4; }
inline Id entry_component(Id entry) { return entry % 4; }
template <class Nodes>
auto& at_entry(Nodes& field, Id entry) {
  return field[entry_node(entry)][entry_component(entry)];
}

kernels::Corners<double> corner_values(const Mesh& mesh, const Field& field, Index element);

/// Lumps a density that is given for each material: every voxel gives an eighth of its integral to
/// each of its nodes, in all three components.
Field lump(const Mesh& mesh, const std::vector<double>& values);

}  // namespace voxfit::fem
