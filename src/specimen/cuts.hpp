// Where a crop cuts through the specimen.
#pragma once

#include "src/specimen/scan.hpp"

namespace voxfit {

/// The sides of the crop beyond which the solid goes on. The scan is one of whole voxels.
std::vector<fem::Side> find_cuts(const Case& spec, const Scan& scan, const fem::Solid& solid,
                                 const Slab& slab);

}  // namespace voxfit
