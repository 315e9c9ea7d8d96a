// The penalty on a map's deviations d, the logarithms of its cells' moduli over their mean:
//   sum over the contacts of tie * sqrt((d_first - d_second)^2 + rounding^2).
//
// It costs a sharp step no more than a slope of the same height, so it keeps edges and removes
// ripples.
#pragma once

#include "src/maps/laplacian.hpp"

namespace voxfit {

class TotalVariation {
 public:
  /// `ties` has one for each contact. A drift of `rounding` over a whole region counts as smooth.
  /// Keeps a reference to the cells.
  TotalVariation(const MapCells& cells, const Eigen::VectorXd& ties, double rounding);

  const MapCells& cells() const { return *cells_; }
  double of(const Eigen::VectorXd& deviations) const;
  /// The weights of the Laplacian whose d' L d, plus a constant, touches the penalty at these jumps
  /// and lies above it elsewhere.
  Eigen::VectorXd bound_at(const Eigen::VectorXd& jumps) const;

 private:
  const MapCells* cells_;
  Eigen::ArrayXd factors_, roundings_;  ///< for each contact
};

/// The number of the region that each contact lies in.
std::vector<Index> regions_of_contacts(const MapCells& cells);

/// The cells along each axis of a region's bounding box.
Eigen::Array3i lattice_of(const MapCells& cells, const MapCells::Region& region);

}  // namespace voxfit
