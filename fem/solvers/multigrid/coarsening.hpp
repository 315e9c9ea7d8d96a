// The elements and nodes of the next coarser multigrid level.
#pragma once

#include "fem/mesh/grouping.hpp"
#include "kernels/elasticity/transfer.hpp"

namespace voxfit::fem {

/// A trilinear space on cells twice as large, which follows the solid's connectivity: struts that
/// pass through the same cells without meeting there get elements and nodes of their own, and can
/// move apart.
struct CoarseMesh {
  std::vector<Cell> cells;  ///< sorted; a cell repeats for each unconnected component in it
  std::vector<std::array<Id, 8>> corners;
  Index nodes = 0;
  Halo halo;

  Groups children;                    ///< the finer elements of each element
  std::vector<std::uint8_t> octants;  ///< for each finer element
  std::vector<Id> owners;             ///< for each finer node, the element that interpolates it
  std::vector<std::uint8_t> points;   ///< and which of that element's 27 points it is

  Index element_count() const { return cells.size(); }
  Index node_count() const { return nodes; }
  Id corner(Index element, Index k) const { return corners[element][k]; }
};

CoarseMesh coarsen(const Mesh& finer);
CoarseMesh coarsen(const CoarseMesh& finer);

/// The interpolation: the weight of each corner of a coarse element at each of its 27 points.
kernels::PointWeights point_weights();

/// 1 over the edges of a cell of this level, where a voxel of level 0 has a volume of 1.
Triple<float> inverse_cell_size(const Solid& finest, Index level);

/// The number of nodes on all ranks together.
Index whole_node_count(const CoarseMesh& mesh);

/// Gives every rank all the nodes, in the same order. Each keeps its own elements.
void share_all_nodes(CoarseMesh& mesh);

}  // namespace voxfit::fem
