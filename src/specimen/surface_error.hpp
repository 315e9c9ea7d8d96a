// How well the position of each material's free surface is known.
#pragma once

#include "src/specimen/prepared_scan.hpp"
#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Sets the specimen's `surface_errors` and its `surface`, from the solid as it was segmented and
/// the specimen's `volume_ratios`.
void assess_surface(const Case& spec, const PreparedScan& prepared, const fem::Solid& solid,
                    const fem::Communicator& comm, WholeSpecimen& specimen);

}  // namespace voxfit
