// Sets of nodes, and what is done to them.
#pragma once

#include <string>

#include "fem/mesh/mesh.hpp"

namespace voxfit::fem {

/// Sorted nodes of the whole model, and the surface area that each stands for, in any unit.
struct Region {
  std::vector<Cell> nodes;
  std::vector<double> areas;
};

/// The nodes of a region that a rank owns, by their numbers in its mesh.
struct OwnedRegion {
  std::vector<Id> nodes;
  std::vector<double> areas;
};

OwnedRegion owned_part(const Region& region, const Mesh& mesh);

/// For each node of the mesh, whether it is in the region.
std::vector<bool> mark_nodes(const Region& region, const Mesh& mesh);

struct Boundary {
  std::string name;
  Region region;
  Triple<std::optional<double>> displacement;
  Point force{};
  /// Components whose displacement is only a placeholder, until Loading::prescribe gives each node
  /// its own.
  Triple<bool> varying{};
  /// Where the moment of its reaction is wanted: the point that it is taken about.
  std::optional<Point> pivot = {};

  bool varies() const { return varying[0] || varying[1] || varying[2]; }
};

/// For each column of voxels along the side's axis, the element first seen from that side, or
/// no_id. The lower of the other two axes runs fastest.
std::vector<Id> visible_elements(const Solid& solid, Side side);

/// Those elements, of the whole of which the ranks pass their shares.
Solid skin_of(const Solid& solid, Side side, const Communicator& comm = {});

/// The solid's outermost plane on a side, and the surface seen from there up to `depth` voxels
/// further in.
Region face_region(const Solid& solid, Side side, Index depth, const Communicator& comm = {});

/// The faces that these voxels turn to a side.
Region face_region(const std::vector<Cell>& voxels, Side side);

/// The sorted `nodes` with the areas of the free surface between them. Where they span none, a cut
/// through the solid gives the areas, and failing that they are equal.
Region node_region(const Solid& solid, std::vector<Cell> nodes, const Communicator& comm = {});

}  // namespace voxfit::fem
