// The axes of anisotropic materials in the mesh, and the terms of the stiffness that follow.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Fills `axes` and `terms`. A material with cylindrical axes gets a phase for each degree around
/// its line, and the solid's phases are renumbered for that. Throws InputError.
void orient_phases(WholeSpecimen& whole, fem::Solid& solid, const fem::Communicator& comm);

/// For its phases and axes.
fem::Terms terms_of(const WholeSpecimen& whole);

}  // namespace voxfit
