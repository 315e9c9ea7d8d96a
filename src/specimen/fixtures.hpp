// End caps and embedding cups: materials that are added to a scan as shapes.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

bool has_fixtures(const std::vector<MaterialSpec>& materials);

/// Adds the case's fixtures to a solid of phases, and then removes its loose parts. The grid grows
/// where it must, and `whole` follows, so that no position in space changes. Returns how far the
/// cells were moved. Throws InputError.
Eigen::Vector3i add_fixtures(const Case& spec, WholeSpecimen& whole, fem::Solid& solid,
                             const Slab& slab);

}  // namespace voxfit
