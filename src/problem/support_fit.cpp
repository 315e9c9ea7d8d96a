#include "src/problem/support_fit.hpp"

#include "fem/dense/algebra.hpp"
#include "src/optimise/polish.hpp"

namespace voxfit {
namespace {

/// The tolerance of the solves for a mode. It can be rough, since a mode only proposes a move of
/// the boundaries, and the solves after that move are exact.
constexpr double mode_tolerance = 3e-3;
/// In chi2: half a standard error. Less is not worth the new basis that moved boundaries need.
constexpr double least_move_gain = 0.25;
constexpr int most_residual_modes = 12;
constexpr int most_parameter_rounds = 2;
/// In standard errors: an error of the boundaries that moves the parameters less is not worth a
/// mode.
constexpr double least_influence = 0.7;

template <class Column>
void append_column(Eigen::MatrixXd& matrix, const Column& column) {
  matrix.conservativeResize(column.size(), matrix.cols() + 1);
  matrix.rightCols(1) = column;
}

}  // namespace

using Eigen::MatrixXd;
using Eigen::VectorXd;

SupportFit::SupportFit(const ReducedProblem& reduced)
    : reduced_(&reduced), full_(&reduced.full()), problem_(&reduced.problem()) {
  for (const Experiment& load : problem_->experiments) {
    modes_.push_back({MatrixXd(load.supports.error_size(), 0),
                      MatrixXd(load.observation->size(), 0),
                      MatrixXd(load.reactions.size(), 0),
                      {}});
  }
}

bool SupportFit::empty() const {
  return std::ranges::all_of(problem_->experiments, &MeasuredSupports::empty,
                             &Experiment::supports);
}

Linearisations SupportFit::linearise(const Genes& genes) const {
  Linearisations all = reduced_->linearise_loads(genes);
  for (LoadLinearisation& load : all) {
    const Modes& modes = modes_[load.load];
    const Eigen::Index count = modes.amounts.size();
    if (count == 0) continue;
    const Eigen::Index rows = load.residuals.size() + count;
    load.residuals.conservativeResize(rows);
    load.residuals.tail(count) = modes.amounts;
    load.jacobian.conservativeResizeLike(MatrixXd::Zero(rows, genes.size()));
    load.nuisance.conservativeResizeLike(MatrixXd::Zero(rows, load.nuisance.cols() + count));
    load.nuisance.rightCols(count)
        << reduced_->whitening(load.load).whiten(modes.samples) / load.noise_scale,
        modes.reactions, MatrixXd::Identity(count, count);
  }
  return all;
}

Linearisations SupportFit::eliminated(const Genes& genes) const {
  Linearisations all = linearise(genes);
  for (LoadLinearisation& load : all) load.eliminate_nuisance();
  return all;
}

MatrixXd SupportFit::adjoint_gradient(const LoadLinearisation& linear, const MatrixXd& columns,
                                      const Genes& genes) {
  const Experiment& load = problem_->experiments[linear.load];
  const Index values = load.observation->size();
  const std::vector<Material> materials = problem_->parameters.materials(genes);
  full_->prepare(linear.load, materials);

  MatrixXd errors(load.supports.error_size(), columns.cols());
  for (Eigen::Index j = 0; j < columns.cols(); ++j) {
    const VectorXd by_value =
        reduced_->whitening(linear.load).transposed(columns.col(j).head(values)) /
        linear.noise_scale;
    const fem::Field forces = load.observation->adjoint_source(load.mesh(), by_value);
    VectorXd by_row = VectorXd::Zero(load.loading.reaction_rows());
    for (Index r = 0; r < load.reactions.size(); ++r) {
      by_row(load.reactions[r].row) = columns(values + r, j) / load.reactions[r].sigma;
    }
    const fem::Field adjoint =
        full_->solve_for(-load.loading.support_weights(by_row), forces, mode_tolerance, converged_);
    const VectorXd gradient =
        load.loading.at_held(problem_->mesh(), forces) -
        load.loading.support_forces(problem_->mesh(), problem_->specimen->elasticity(materials),
                                    adjoint);
    errors.col(j) = load.supports.error_transposed(gradient);
  }
  dense::project_out(modes_[linear.load].errors, errors);
  return errors;
}

void SupportFit::add_mode(Index load, VectorXd error, const Genes& genes) {
  const Experiment& own = problem_->experiments[load];
  Modes& modes = modes_[load];
  error.normalize();
  dense::project_out(modes.errors, error);
  if (!(error.norm() > 0.5)) return;
  error.normalize();

  const std::vector<Material> materials = problem_->parameters.materials(genes);
  full_->prepare(load, materials);
  const fem::Field response =
      full_->solve_for(own.supports.error(error), {}, mode_tolerance, converged_);
  const VectorXd forces = own.loading.reaction_terms(problem_->mesh(), response) *
                          fem::term_constants(problem_->specimen->elasticity(materials));
  const auto& reactions = own.reactions;
  append_column(modes.errors, error);
  append_column(modes.samples, own.observation->sample(problem_->mesh(), response));
  append_column(modes.reactions, VectorXd::NullaryExpr(reactions.size(), [&](Index r) {
                  return forces(reactions[r].row) / reactions[r].sigma;
                }));
  modes.amounts.conservativeResizeLike(VectorXd::Zero(modes.errors.cols()));
}

bool SupportFit::add_parameter_modes(const Genes& genes) {
  const Linearisations all = eliminated(genes);
  const MatrixXd root = covariance_root(reduced_->spans(), condense(all));
  bool added = false;
  for (const LoadLinearisation& load : all) {
    if (problem_->experiments[load.load].supports.empty()) continue;
    const auto [influences, errors] = dense::left_singular_pairs(
        adjoint_gradient(load, dense::times(load.jacobian, root), genes));
    for (Eigen::Index j = 0; j < influences.size() && influences(j) > least_influence; ++j) {
      add_mode(load.load, errors.col(j), genes);
      added = true;
    }
  }
  return added;
}

void SupportFit::add_modes(const Genes& genes) {
  double last = HUGE_VAL;
  for (int step = 0; step < most_residual_modes; ++step) {
    const Linearisations all = eliminated(genes);
    const Linearisation misfit = condense(all);
    const Genes move = polish(misfit, genes) - genes;
    const double squares = (misfit.residuals + misfit.jacobian * move).squaredNorm();
    // Even a mode that fits only noise lowers chi2 by about 1, so a gain of a few ends the search.
    if (last - squares < 3 + 1e-3 * squares) break;
    last = squares;
    for (const LoadLinearisation& load : all) {
      if (problem_->experiments[load.load].supports.empty()) continue;
      add_mode(load.load, adjoint_gradient(load, load.residuals + load.jacobian * move, genes),
               genes);
    }
  }
  for (int round = 0; round < most_parameter_rounds && add_parameter_modes(genes); ++round) {
  }
}

std::optional<Genes> SupportFit::move_boundaries(const Genes& genes) {
  const Linearisations all = linearise(genes);
  const Linearisation misfit = condense(eliminated(genes));
  Genes best = polish(misfit, genes);
  const double gain =
      condense(all).deviance - (misfit.residuals + misfit.jacobian * (best - genes)).squaredNorm();
  if (gain < least_move_gain) return std::nullopt;
  for (const LoadLinearisation& linear : all) {
    Modes& modes = modes_[linear.load];
    if (modes.amounts.size() == 0) continue;
    const VectorXd residuals = linear.residuals + linear.jacobian * (best - genes);
    const VectorXd change =
        dense::least_squares(linear.nuisance, -residuals).tail(modes.amounts.size());
    modes.amounts += change;
    full_->move_supports(linear.load,
                         problem_->experiments[linear.load].supports.error(modes.errors * change));
  }
  return best;
}

MatrixXd SupportFit::boundary_covariance(const Genes& genes) {
  const Linearisations all = eliminated(genes);
  const MatrixXd root = covariance_root(reduced_->spans(), condense(all));
  MatrixXd covariance = MatrixXd::Zero(genes.size(), genes.size());
  for (const LoadLinearisation& load : all) {
    if (problem_->experiments[load.load].supports.empty()) continue;
    const MatrixXd errors = adjoint_gradient(load, dense::times(load.jacobian, root), genes);
    covariance += dense::transposed_times(errors, errors);
  }
  return covariance;
}

}  // namespace voxfit
