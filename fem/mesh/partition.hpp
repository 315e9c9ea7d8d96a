// A mesh cut into submeshes of equally many elements, for ranks and for subdomains.
#pragma once

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

/// The sorted elements of each submesh, by recursive bisection between planes of voxels. A solid
/// that is too small gives fewer than `count`.
Groups bisect(const Solid& solid, Index count);

struct Submesh {
  /// `own` is sorted. The submesh's mesh keeps the box, and so the positions.
  Submesh(const Mesh& whole, std::span<const Id> own);

  /// A submesh that is this rank's share, and so has a halo.
  Submesh(const Mesh& whole, std::span<const Id> own, const Communicator& comm);

  Mesh mesh;
  // The numbers that its elements and nodes have in the whole mesh.
  std::vector<Id> elements;
  std::vector<Id> nodes;

  /// The number here for one in the whole mesh, or no_id for what the submesh lacks.
  Id element_of(Id whole) const;
  Id node_of(Id whole) const;
  /// The same, but no_id also for a shared node that another rank owns.
  Id owned_node_of(Id whole) const;

 private:
  std::vector<bool> owned_;
};

}  // namespace voxfit::fem
