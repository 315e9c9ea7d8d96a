#include "fem/mechanics/element.hpp"

namespace voxfit::fem {

CornerForces element_forces(const Hooke& material, const Point& spacing,
                            const kernels::Corners<double>& u) {
  const auto shape = kernels::VoxelShape<double>::of(spacing);
  return material.tensor ? kernels::voxel_forces(u, *material.tensor, shape)
                         : kernels::voxel_forces(u, material.lambda, material.mu, shape);
}

std::array<CornerForces, 24> element_matrix(const Hooke& material, const Point& spacing,
                                            double factor) {
  std::array<CornerForces, 24> columns{};
  for (Index j = 0; j < columns.size(); ++j) {
    kernels::Corners<double> u{};
    u[j / 3][j % 3] = factor;
    columns[j] = element_forces(material, spacing, u);
  }
  return columns;
}

Point typical_diagonal(double scale, const Point& spacing) {
  return kernels::voxel_diagonal(0.0, scale, kernels::VoxelShape<double>::of(spacing));
}

}  // namespace voxfit::fem
