// One voxel's stiffness on the host, in double precision.
#pragma once

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/mesh.hpp"

namespace voxfit::fem {

/// A force at each corner.
using CornerForces = kernels::Corners<double>;

/// The forces that hold the corner displacements `u`.
CornerForces element_forces(const Hooke& material, const Point& spacing,
                            const kernels::Corners<double>& u);

/// The element matrix times `factor`. Column 3k + c has the forces for component c of corner k.
std::array<CornerForces, 24> element_matrix(const Hooke& material, const Point& spacing,
                                            double factor = 1);

/// Of the stiffness over its diagonal: for a lone voxel, and for a solid of them without end.
struct VoxelEigenvalues {
  double alone = 0, in_solid = 0;
};

/// The highest of any of these materials. Anisotropic ones are ranked by their lambda and mu.
VoxelEigenvalues highest_voxel_eigenvalues(const Elasticity& materials, const Point& spacing);

/// The diagonal at a corner, for the simplest material whose `scale_of` is `scale`.
Point typical_diagonal(double scale, const Point& spacing);

}  // namespace voxfit::fem
