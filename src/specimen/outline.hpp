// A specimen's cross-section with its pores filled, whatever its shape.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// In mm^2: of the voxels in the convex hull of the tissue, seen along an axis. All ranks call it.
double outline_area(const Specimen& specimen, std::size_t axis);

}  // namespace voxfit
