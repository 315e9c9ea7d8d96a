// From grey values and labels to the materials of solid voxels.
#pragma once

#include "src/specimen/upright_image.hpp"

namespace voxfit {

/// Coarsens by `spec.image.coarsen`. Where a material has a label, the voxels are classified and
/// vote; otherwise their grey values are averaged first. Throws InputError where two materials
/// claim a voxel, or one claims none.
fem::Solid segment(const Case& spec, const Scan& scan, std::vector<std::string>& warnings);

}  // namespace voxfit
