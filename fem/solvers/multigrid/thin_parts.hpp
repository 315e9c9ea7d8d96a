// The thinnest parts of a level: whiskers, flaps and necks.
//
// They bend with almost no energy, over too short a length for the next level to follow. In bone
// they hold a few modes that a cycle shrinks ten times more slowly than all others, and a larger
// scan has worse ones. They are a small share of the elements, so smoothing them at length costs
// little.
#pragma once

#include "fem/mesh/schedule.hpp"

namespace voxfit::fem {

struct Thinness {
  /// An element is thin where solid fills at most this share of the space around each of its
  /// corners.
  double fill;
  /// Only the thinnest are taken where more than this share of the elements are.
  double share;
};

/// The thin elements and those that touch them, as a mesh of its own.
template <class Corners>
struct ThinPart {
  std::vector<Id> elements, nodes;  ///< their numbers in the whole level, in order
  std::vector<Cell> cells;
  std::vector<Corners> corners;
  std::vector<Id> rim;  ///< the entries of its nodes that no thin element has, which are held
  Halo halo;            ///< of the other nodes
};

/// `eighths` is how full each element is, or empty for voxels. All ranks call it.
template <class Corners>
ThinPart<Corners> find_thin_part(const ElementList<Corners>& level, Index node_count,
                                 const Halo& halo, const std::vector<std::uint8_t>& eighths,
                                 const Thinness& thinness);

}  // namespace voxfit::fem
