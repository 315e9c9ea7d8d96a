// Signs that a mesh is not the specimen that was scanned. A fit would hide each in the moduli.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Warns where coarsening changed a material's volume, and where removed parts may carry load.
void check_specimen(const Specimen& specimen, const Case& spec, Warnings& warnings);

}  // namespace voxfit
