// Sets of nodes, and what is done to them.
#pragma once

#include <string>

#include "fem/mesh/mesh.hpp"

namespace voxfit::fem {

struct Side {
  Index axis;
  bool upper;

  std::array<Index, 2> other_axes() const { return {axis == 0 ? 1U : 0U, axis == 2 ? 1U : 2U}; }
};

/// Sorted nodes, and the surface area that each stands for, in any unit.
struct Region {
  std::vector<Id> nodes;
  std::vector<double> areas;
};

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

/// The solid's outermost plane on a side, and the surface seen from there up to `depth` voxels
/// further in.
Region face_region(const Mesh& mesh, Side side, Index depth);

/// The faces that these elements turn to a side.
Region face_region(const Mesh& mesh, Side side, const std::vector<Id>& elements);

/// The sorted `nodes` with the areas of the free surface between them. Where they span none, a cut
/// through the solid gives the areas, and failing that they are equal.
Region node_region(const Mesh& mesh, std::vector<Id> nodes);

}  // namespace voxfit::fem
