// A mesh cut into pieces of equally many elements, for ranks and for subdomains.
#pragma once

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

/// The sorted elements of each piece, by recursive bisection between planes of voxels. A solid that
/// is too small gives fewer than `count`.
Groups bisect(const Solid& solid, Index count);

struct Submesh {
  /// `own` is sorted. The piece's mesh keeps the box, and so the positions.
  Submesh(const Mesh& whole, std::span<const Id> own);

  /// The same as this rank's share, with its halo.
  Submesh(const Mesh& whole, std::span<const Id> own, const Communicator& comm);

  Mesh mesh;
  // Their numbers in the whole mesh.
  std::vector<Id> elements;
  std::vector<Id> nodes;

  /// From a number in the whole mesh; no_id for what the piece lacks.
  Id element_of(Id whole) const;
  Id node_of(Id whole) const;
  /// The same, but no_id also for a shared node that another rank owns.
  Id owned_node_of(Id whole) const;

 private:
  std::vector<bool> owned_;
};

}  // namespace voxfit::fem
