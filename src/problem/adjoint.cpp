#include "src/problem/adjoint.hpp"

namespace voxfit {

AdjointLoad adjoint_load(const Experiment& load, const Whitening& whitening, double noise_scale,
                         const Eigen::VectorXd& weights) {
  const Index values = load.observation->size();
  Eigen::VectorXd by_row = Eigen::VectorXd::Zero(load.loading.reaction_rows());
  for (Index r = 0; r < load.reactions.size(); ++r)
    by_row(load.reactions[r].row) = weights(values + r) / load.reactions[r].sigma;
  return {-load.loading.support_weights(by_row),
          values == 0 ? fem::Field(load.mesh().node_count())
                      : load.observation->adjoint_source(
                            load.mesh(), whitening.transposed(weights.head(values)) / noise_scale)};
}

Adjoint solve_adjoint(const ReducedProblem& reduced, const LoadLinearisation& linear,
                      const Eigen::VectorXd& weights, const Genes& genes, Roughness roughness) {
  const Problem& problem = reduced.problem();
  const Experiment& load = problem.experiments[linear.load];
  const auto [held, forces] =
      adjoint_load(load, reduced.whitening(linear.load), linear.noise_scale, weights);
  Adjoint adjoint;
  reduced.full().prepare(linear.load, problem.parameters.materials(genes));
  adjoint.field = reduced.full().solve_for(held, forces, roughness, adjoint.converged);
  adjoint.at_boundaries = reduced.full().readout(linear.load).boundary_values(adjoint.field);
  adjoint.by_held =
      load.loading.at_held(load.mesh(), forces) -
      load.loading.support_forces(load.mesh(), problem.elasticity(genes), adjoint.at_boundaries);
  return adjoint;
}

}  // namespace voxfit
