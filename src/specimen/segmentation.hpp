// From grey values and labels to the materials of solid voxels.
#pragma once

#include "src/base/errors.hpp"
#include "src/specimen/scan.hpp"
#include "src/specimen/unclaimed.hpp"

namespace voxfit {

struct Segmentation {
  fem::Solid solid;  ///< of the slab
  /// For each material, its volume after coarsening over that before. Empty without coarsening.
  std::vector<double> volume_ratios;
  Unclaimed unclaimed;
};

/// Coarsens by `spec.image.coarsen`. Where a material has a label, the voxels are classified and
/// vote; otherwise their grey values are averaged first. Throws InputError where two materials
/// claim a voxel, or one claims none.
Segmentation segment(const Case& spec, const Scan& scan, const Slab& slab);

struct TooManyElements : InputError {
  TooManyElements(const std::string& where, double count)
      : InputError("{}: makes about {:.2g} elements, which is too many; use crop or coarsen", where,
                   count),
        elements(count) {}

  double elements;
};

/// Segments a sample of the scan, and throws TooManyElements where the whole would make more than
/// the reading allows.
void require_few_elements(const Case& spec, const Scan& scan, const Reading& reading);

std::vector<Index> count_by_material(const fem::Solid& solid, const fem::Communicator& comm);

}  // namespace voxfit
