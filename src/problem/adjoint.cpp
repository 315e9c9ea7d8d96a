#include "src/problem/adjoint.hpp"

#include "kernels/launch/launch.hpp"

namespace voxfit {
namespace {

/// What rounding leaves of weights that cancel.
constexpr double negligible = 1e-8;

Eigen::VectorXd held_for(const Experiment& load, const Eigen::VectorXd& weights) {
  const Index values = load.observation->size();
  Eigen::VectorXd by_row = Eigen::VectorXd::Zero(load.loading.reaction_rows());
  const bool counts = weights.tail(load.reactions.size()).norm() > negligible * weights.norm();
  for (Index r = 0; r < load.reactions.size() && counts; ++r)
    by_row(load.reactions[r].row) = weights(values + r) / load.reactions[r].sigma;
  return -load.loading.support_weights(by_row);
}

/// Without the forces on held entries.
Adjoint adjoint_of(fem::DoubleVector field, const ReducedProblem& reduced, Index load,
                   const Genes& genes) {
  const Experiment& own = reduced.problem().experiments[load];
  Adjoint adjoint;
  adjoint.at_boundaries = reduced.full().readout(load).boundary_values(field);
  adjoint.by_held = -own.loading.support_forces(own.mesh(), reduced.problem().elasticity(genes),
                                                adjoint.at_boundaries);
  adjoint.field = std::move(field);
  return adjoint;
}

}  // namespace

RightSide adjoint_load(const Experiment& load, const Whitening& whitening, double noise_scale,
                       const Eigen::VectorXd& weights) {
  const Index values = load.observation->size();
  return {held_for(load, weights),
          values == 0 ? fem::Field(load.mesh().node_count())
                      : load.observation->adjoint_source(
                            load.mesh(), whitening.transposed(weights.head(values)) / noise_scale)};
}

std::vector<Adjoint> solve_adjoints(const ReducedProblem& reduced, const LoadLinearisation& linear,
                                    const Eigen::MatrixXd& weights, const Genes& genes,
                                    Roughness roughness, const fem::Field* solution) {
  const Problem& problem = reduced.problem();
  const Experiment& load = problem.experiments[linear.load];
  std::vector<Adjoint> adjoints(weights.cols());
  std::vector<Index> unknown;
  std::vector<RightSide> sides;
  for (Index j = 0; j < adjoints.size(); ++j) {
    std::optional<Adjoint> known;
    if (solution != nullptr)
      known = adjoint_from_solution(reduced, linear, weights.col(j), genes, *solution);
    if (known) {
      adjoints[j] = *std::move(known);
      continue;
    }
    unknown.push_back(j);
    sides.push_back(
        adjoint_load(load, reduced.whitening(linear.load), linear.noise_scale, weights.col(j)));
  }
  if (sides.empty()) return adjoints;
  reduced.full().prepare(linear.load, problem.parameters.materials(genes));
  bool converged = true;
  std::vector<fem::DoubleVector> fields = reduced.full().solve_for(sides, roughness, converged);
  for (Index i = 0; i < sides.size(); ++i) {
    Adjoint& adjoint = adjoints[unknown[i]] =
        adjoint_of(std::move(fields[i]), reduced, linear.load, genes);
    adjoint.by_held += load.loading.at_held(load.mesh(), sides[i].forces);
    adjoint.converged = converged;
  }
  return adjoints;
}

bool is_driven_by_ends(const ReducedProblem& reduced, Index load) {
  return reduced.problem().experiments[load].loading.whole_forces().entries.empty() &&
         reduced.model(load).modes() == 0;
}

std::optional<Adjoint> adjoint_from_solution(const ReducedProblem& reduced,
                                             const LoadLinearisation& linear,
                                             const Eigen::VectorXd& weights, const Genes& genes,
                                             const fem::Field& solution) {
  const Experiment& load = reduced.problem().experiments[linear.load];
  if (!is_driven_by_ends(reduced, linear.load) ||
      weights.head(load.observation->size()).norm() > negligible * weights.norm())
    return std::nullopt;
  const std::vector<double>& values = load.loading.whole_held().values;
  const auto prescribed = Eigen::VectorXd::Map(values.data(), std::ssize(values));
  const Eigen::VectorXd held = held_for(load, weights);
  const double factor = held.dot(prescribed) / prescribed.squaredNorm();
  if (!((held - factor * prescribed).norm() < negligible * held.norm())) return std::nullopt;

  fem::DoubleVector field = reduced.full().zero_vector();
  field.upload(solution);
  for_each(reduced.full().device(), flat_size(field),
           kernels::Convert<double, double>{flat(field), factor, flat(field)});
  return adjoint_of(std::move(field), reduced, linear.load, genes);
}

}  // namespace voxfit
