#include "fem/mechanics/element.hpp"

#include <algorithm>

#include "fem/dense/algebra.hpp"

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

VoxelEigenvalues highest_voxel_eigenvalues(const Elasticity& materials, const Point& spacing) {
  VoxelEigenvalues highest;
  // Each mode's Rayleigh quotient is monotonic in lambda / mu.
  const auto [low, high] =
      std::ranges::minmax(materials, {}, [](const Hooke& own) { return own.lambda / own.mu; });
  for (const Hooke& material : {low, high}) {
    const auto columns = element_matrix(material, spacing);
    const Eigen::MatrixXd matrix = Eigen::MatrixXd::NullaryExpr(
        24, 24, [&](Index i, Index j) { return columns[j][i / 3][i % 3]; });
    const Eigen::VectorXd scales = matrix.diagonal().array().rsqrt();
    const Eigen::MatrixXd scaled = scales.asDiagonal() * matrix * scales.asDiagonal();
    highest.alone = std::max(highest.alone, dense::eigenpairs(scaled).values(23));
    // In a solid, the planes of nodes across one axis move along it in alternate directions.
    for (Index axis = 0; axis < 3; ++axis) {
      double quotient = 0;
      for (Index k = 0; k < 8; ++k)
        quotient += ((k & kernels::bit(axis)) != 0 ? -1 : 1) * scaled(3 * k + axis, axis);
      highest.in_solid = std::max(highest.in_solid, quotient);
    }
  }
  return highest;
}

Point typical_diagonal(double scale, const Point& spacing) {
  return kernels::voxel_diagonal(0.0, scale, kernels::VoxelShape<double>::of(spacing));
}

}  // namespace voxfit::fem
