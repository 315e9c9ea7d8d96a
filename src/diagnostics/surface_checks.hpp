// Doubts about a surface that was recovered from a scan's greys.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Warns of given greys that the scan does not bear out, and of a bright third phase.
void check_surface(const Specimen& specimen, Warnings& warnings);

}  // namespace voxfit
