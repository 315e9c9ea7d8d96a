// How coarse a scan's texture is, and whether it has any.
#pragma once

#include "src/specimen/upright_image.hpp"

namespace voxfit {

/// The voxels over which the greys in the middle of a box become unlike. Nothing where neighbours
/// are as unlike as any two, as in noise.
std::optional<double> texture_length(const UprightImage& image, const Eigen::AlignedBox3d& indices);

}  // namespace voxfit
