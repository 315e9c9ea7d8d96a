#include "src/inference/budget.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

using Eigen::MatrixXd;
using Eigen::VectorXd;

Budget::Part Budget::largest(Index row) const {
  Index part = 0;
  parts.row(row).maxCoeff(&part);
  return static_cast<Part>(part);
}

Budget budget_at(const Problem& problem, Linearisations loads, const Genes& genes,
                 const Estimates& estimates, const ModelErrors& errors) {
  const Parameters& parameters = problem.parameters;
  for (LoadLinearisation& load : loads) load.eliminate_nuisance();
  const MatrixXd root = covariance_root(parameters.spans(), condense(loads));

  // Each measured reaction and each prior has its own share in the covariance.
  MatrixXd reactions = MatrixXd::Zero(genes.size(), genes.size());
  MatrixXd ends = errors.measured_ends;
  for (const LoadLinearisation& load : loads) {
    const Experiment& experiment = problem.experiments[load.load];
    const Index values = experiment.observation->size();
    const MatrixXd influence =
        dense::times(load.jacobian.bottomRows(load.jacobian.rows() - values), root);
    const MatrixXd forces = influence.topRows(experiment.reactions.size());
    const MatrixXd priors = influence.bottomRows(influence.rows() - forces.rows());
    reactions += dense::transposed_times(forces, forces);
    ends += dense::transposed_times(priors, priors);
  }

  Budget budget{
      MatrixXd(parameters.size() + estimates.combinations.size(), Index{Budget::part_count}), {}};
  const auto fill = [&](Index row, const VectorXd& gradient, double std) {
    const auto error = [&](const MatrixXd& covariance) {
      return std::sqrt(std::max(gradient.dot(covariance * gradient), 0.0));
    };
    const double noise = std * std - std::pow(error(reactions), 2) - std::pow(error(ends), 2);
    budget.parts.row(row) << std::sqrt(std::max(noise, 0.0)), error(reactions + errors.force),
        error(errors.surface), error(errors.mesh), error(ends + errors.contact),
        error(errors.spacing), error(errors.systematic);
  };
  const auto gradient_of = [&](Index j) -> VectorXd {
    return parameters[j].slope(genes) * root.row(j);
  };

  for (Index j = 0; j < parameters.size(); ++j)
    fill(j, gradient_of(j), estimates.parameters[j].std);
  for (Index row = parameters.size(); const Ratio& ratio : estimates.combinations) {
    const double under = estimates.parameters[ratio.under].value;
    fill(row++, (gradient_of(ratio.over) - ratio.value * gradient_of(ratio.under)) / under,
         ratio.std);
  }

  if (errors.by_volume.size() == 0) return budget;
  budget.volume_rates.resize(genes.size());
  for (Index j = 0; j < parameters.size(); ++j)
    budget.volume_rates(j) = gradient_of(j).dot(errors.by_volume) / estimates.parameters[j].value;
  return budget;
}

const char* remedy_for(Budget::Part part) {
  constexpr std::array<const char*, Budget::part_count> remedies{
      "more or less noisy points, or a larger load, would shrink it",
      "a better load cell, or a larger load, would shrink it",
      "a finer or sharper scan, the solid's own grey, or a known image.surface_error would shrink "
      "it",
      "image.refine, less coarsening, or a finer scan would shrink it",
      "flat ends, end caps, a longer specimen, or more points near the ends would shrink it",
      "a calibration of the voxel size would shrink it",
      "a steadier scanner, or a larger load, would shrink it"};
  return remedies[part];
}

}  // namespace voxfit
