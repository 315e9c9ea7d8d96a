// The elements and nodes of the next coarser multigrid level.
#pragma once

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

/// A trilinear space on cells twice as large, which follows the solid's connectivity: struts that
/// pass through the same cells without meeting there get elements and nodes of their own, and can
/// move apart.
struct CoarseMesh {
  std::vector<Cell> cells;  ///< sorted; a cell repeats for each unconnected piece in it
  std::vector<Id> corners;  ///< eight for each element
  Index nodes = 0;
  Halo halo;

  Groups children;                    ///< the finer elements of each element
  std::vector<std::uint8_t> octants;  ///< for each finer element
  std::vector<Id> owners;             ///< for each finer node, the element that interpolates it
  std::vector<std::uint8_t> points;   ///< and which of that element's 27 points it is

  Index element_count() const { return cells.size(); }
  Index node_count() const { return nodes; }
  Id corner(Index element, Index k) const { return corners[8 * element + k]; }
};

CoarseMesh coarsen(const Mesh& finer);
CoarseMesh coarsen(const CoarseMesh& finer);

/// Of all ranks together.
Index whole_node_count(const CoarseMesh& mesh);

/// Gives every rank all the nodes, in the same order. Each keeps its own elements.
void share_all_nodes(CoarseMesh& mesh);

}  // namespace voxfit::fem
