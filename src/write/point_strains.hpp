// Measured and modelled strains, computed alike: by an affine fit to the displacements of each
// point and its nearest neighbours.
//
// Both are therefore smoothed over the same length. In a porous solid they are the strains of the
// whole, and not of its tissue. Points on a surface give only the strain within it, and so do two
// components within their plane. The rest of the tensor is zero.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

struct PointStrains {
  /// xx, yy, zz, xy, yz and xz in physical space, and then the largest, the middle and the least
  /// principal strain. Within a plane there is no middle one, and it is given as zero.
  static constexpr Index rows = 9;

  Eigen::Matrix3Xd positions;  ///< in the mesh's frame
  Eigen::MatrixXd measured;    ///< a column for each point
  Eigen::MatrixXd modelled;
  Index neighbours = 0;  ///< in each fit, with the point itself
  double gauge = 0;      ///< the median diameter of those, in mm
  double spacing = 0;    ///< the median distance from a point to those around it, in mm

  Index size() const { return positions.cols(); }
};

/// Empty where the load has too few points. Of very many, it takes an even sample.
PointStrains strains_at_points(const Experiment& load, const Misfit& misfit);

/// For each element, the nearest of the points, or no_id where none is within their spacing.
std::vector<fem::Id> nearest_points(const PointStrains& strains, const fem::Solid& solid);

}  // namespace voxfit
