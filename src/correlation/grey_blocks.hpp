// The grey residual of two scans as a linear function of the displacements, in few numbers.
//
// About a motion u0 that is right to a fraction of a voxel, with e = g(x + u0) - f(x), the residual
// of any other is e + grad f . (u - u0). Over a block of voxels, with W = grad f grad f' and
// H = sum W, the part of its sum of squares that a shift of the block can change is
//
//   (s - m)' H (s - m),   s = H^-1 sum W u(x),   m = H^-1 sum (W u0(x) - e grad f).
//
// So a block is a measured point with the value m, the sample s and the weight H. Nothing is
// smoothed: s is exactly what the greys say of u.
#pragma once

#include "fem/mesh/sampler.hpp"
#include "src/correlation/window_field.hpp"
#include "src/surface/volume.hpp"

namespace voxfit {

/// In mm in the mesh's frame.
struct GreyBlock {
  Eigen::Vector3d position;
  Eigen::Vector3d value;                  ///< m, without the rigid motion
  Eigen::Matrix3d information;            ///< H
  double residual;                        ///< the rms of e, less what a shift explains
  double explained;                       ///< the sum of squares that it does explain
  std::vector<fem::NodalWeight> weights;  ///< that give s, on this rank's nodes
};

struct GreyResidual {
  std::vector<GreyBlock> blocks;
  /// e over `box`, and NaN away from the solid. Of a large scan it keeps the largest in each cube
  /// of `stride` voxels.
  surface::Volume image;
  VoxelBox box;
  Index stride = 1;
};

/// `rigid` is the motion in mm to leave out of the values.
GreyResidual linearise_greys(const ScanPair& pair, const WindowField& field,
                             const Eigen::Isometry3d& rigid, bool with_weights);

}  // namespace voxfit
