// A mesh cut into pieces of equally many elements, for ranks and for subdomains.
#pragma once

#include "fem/grouping.hpp"

namespace voxfit::fem {

/// The sorted elements of each piece, by recursive bisection between planes of voxels. A solid that
/// is too small gives fewer than `count`.
Groups bisect(const Solid& solid, Index count);

struct Piece {
  /// `own` is sorted. The piece's mesh keeps the box, and so the positions.
  Piece(const Mesh& whole, std::span<const Id> own);

  /// The same as this rank's share, with its halo.
  Piece(const Mesh& whole, std::span<const Id> own, const Team& team);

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
