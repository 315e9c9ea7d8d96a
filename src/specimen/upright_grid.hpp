// The voxels of a crop, counted along the mesh's axes.
#pragma once

#include "src/base/voxel_box.hpp"
#include "src/case/case.hpp"
#include "src/specimen/frame.hpp"

namespace voxfit {

struct UprightGrid {
  Frame frame;
  Triple<Index> size{};
  Point spacing{};
  VoxelBox image = {};  ///< all that the file has, from the crop's first voxel
  /// From these indices to the file's. It only permutes, flips and shifts.
  Eigen::Affine3d to_file = Eigen::Affine3d::Identity();
};

/// Throws InputError where the header, the case's corrections and the crop make no grid.
UprightGrid upright_grid(const ImageHeader& image, const ImageSpec& spec);

/// From the indices of the scan's file to those of its labels or its mask. Throws InputError unless
/// their voxels coincide.
Eigen::Affine3d indices_in(const ImageHeader& other, const Path& file, const ImageHeader& scan,
                           const ImageSpec& spec);

}  // namespace voxfit
