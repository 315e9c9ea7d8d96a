#include "src/problem/adjoint.hpp"

namespace voxfit {

Adjoint solve_adjoint(const ReducedProblem& reduced, const LoadLinearisation& linear,
                      const Eigen::VectorXd& weights, const Genes& genes, Roughness roughness) {
  const Problem& problem = reduced.problem();
  const Experiment& load = problem.experiments[linear.load];
  const Index values = load.observation->size();
  fem::Field forces(load.mesh().node_count());
  if (values > 0) {
    forces = load.observation->adjoint_source(
        load.mesh(),
        reduced.whitening(linear.load).transposed(weights.head(values)) / linear.noise_scale);
  }
  Eigen::VectorXd by_row = Eigen::VectorXd::Zero(load.loading.reaction_rows());
  for (Index r = 0; r < load.reactions.size(); ++r)
    by_row(load.reactions[r].row) = weights(values + r) / load.reactions[r].sigma;

  Adjoint adjoint;
  reduced.full().prepare(linear.load, problem.parameters.materials(genes));
  adjoint.field = reduced.full().solve_for(-load.loading.support_weights(by_row), forces, roughness,
                                           adjoint.converged);
  adjoint.at_boundaries = reduced.full().readout(linear.load).boundary_values(adjoint.field);
  adjoint.by_held =
      load.loading.at_held(load.mesh(), forces) -
      load.loading.support_forces(load.mesh(), problem.elasticity(genes), adjoint.at_boundaries);
  return adjoint;
}

}  // namespace voxfit
