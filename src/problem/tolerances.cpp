#include "src/problem/tolerances.hpp"

namespace voxfit {

double force_error(const Experiment& experiment, const fem::Elasticity& elasticity,
                   const fem::BoundaryValues& displacements, const std::vector<Point>& reactions,
                   double residual_norm) {
  const fem::Loading& loading = experiment.loading;
  if (loading.only_shifts()) return 0;
  // A torque has no net force, so the forces on the single nodes count too.
  double largest =
      1e-3 * loading.support_forces(experiment.mesh(), elasticity, displacements).lpNorm<1>();
  Eigen::Vector3d net = Eigen::Vector3d::Zero();
  for (Index b = 0; b < experiment.boundaries.size(); ++b) {
    for (const Point& force : {reactions[b], experiment.boundaries[b].force}) {
      net += to_vector(force);
      largest = std::max(largest, to_vector(force).norm());
    }
  }
  const double error = std::max(net.norm(), residual_norm);
  return error == 0 ? 0 : error / largest;
}

}  // namespace voxfit
