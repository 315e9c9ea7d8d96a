// A specimen's cross-section with its pores filled, whatever its shape.
#pragma once

#include "fem/mesh/mesh.hpp"

namespace voxfit {

/// In mm^2: of the voxels in the convex hull of the solid, seen along an axis. All ranks call it.
double outline_area(const fem::Mesh& mesh, std::size_t axis);

}  // namespace voxfit
