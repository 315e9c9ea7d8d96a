// From grey values and labels to the materials of solid voxels.
#pragma once

#include "src/specimen/upright_image.hpp"

namespace voxfit {

struct Segmentation {
  fem::Solid solid;
  /// For each material, its volume after coarsening over that before. Empty without coarsening.
  std::vector<double> volume_ratios;
};

/// Coarsens by `spec.image.coarsen`. Where a material has a label, the voxels are classified and
/// vote; otherwise their grey values are averaged first. Throws InputError where two materials
/// claim a voxel, or one claims none.
Segmentation segment(const Case& spec, const Scan& scan);

std::vector<Index> count_by_material(const fem::Solid& solid);

}  // namespace voxfit
