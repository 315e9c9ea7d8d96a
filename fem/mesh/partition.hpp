// A mesh cut into submeshes of equal work, for ranks and for subdomains.
#pragma once

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

/// The sorted elements of each submesh, by recursive bisection between planes of voxels. A solid
/// that is too small gives fewer than `count`. Where ranks pass their shares of a solid, each gets
/// its own elements of every submesh. Each run of voxels along x counts as `run_weight` more
/// elements.
Groups bisect(const Solid& solid, Index count, const Communicator& comm = {}, Index run_weight = 0);

struct Submesh {
  /// `own` is sorted. The submesh's mesh keeps the box, and so the positions.
  Submesh(const Mesh& whole, std::span<const Id> own);

  Mesh mesh;
  // The numbers that its elements and nodes have in the whole mesh.
  std::vector<Id> elements;
  std::vector<Id> nodes;
};

}  // namespace voxfit::fem
