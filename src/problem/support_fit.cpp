#include "src/problem/support_fit.hpp"

#include "fem/dense/algebra.hpp"
#include "src/optimise/polish.hpp"

namespace voxfit {
namespace {

/// The points that made the first guess are in the misfit too. So that they do not count twice, the
/// prior of a mode is this much wider than the spline's own error.
constexpr double prior_widening = 3;
constexpr int most_residual_modes = 12;
constexpr int most_parameter_rounds = 2;
// Even a mode that fits only noise lowers chi2 by about 1, so a gain of a few ends the search for
// more, as does one that is a small share of chi2.
constexpr double least_mode_gain = 3;
constexpr double least_mode_share = 5e-3;
// In standard errors. An error of the boundaries that moves the parameters by less than the first
// is not worth a mode. After one that moves them by more than the second, another is likely to be.
constexpr double least_influence = 0.25;
constexpr double lasting_influence = 1;
// An adjoint only proposes a mode, and its response only an amount. The solves at that are exact.
constexpr Roughness for_proposals{.reduction = 0.1};
constexpr Roughness for_responses{.reduction = 0.03};
// Such rough modes depend a little on the solver and on the ranks. A small model's solves cost less
// than the rest of its fit, so its modes are exact.
constexpr Index most_elements_for_exact_modes = 5000;
constexpr Roughness for_exact_modes{.tolerance = 3e-3};

bool is_small(const Problem& problem) {
  return problem.specimen->elements <= most_elements_for_exact_modes;
}

Roughness on_model(const Problem& problem, Roughness rough) {
  return is_small(problem) ? for_exact_modes : rough;
}

/// How far the genes may move on the reduced problem between two modes.
constexpr double mode_reach = 0.1;

}  // namespace

using Eigen::MatrixXd;
using Eigen::VectorXd;

SupportFit::SupportFit(ReducedProblem& reduced) : reduced_(&reduced), problem_(&reduced.problem()) {
  for (const Experiment& load : problem_->experiments)
    errors_.emplace_back(load.supports.error_size(), 0);
}

bool SupportFit::empty() const {
  return std::ranges::all_of(problem_->experiments, &MeasuredSupports::empty,
                             &Experiment::supports);
}

Effort SupportFit::effort() const { return is_small(*problem_) ? Effort::exact : Effort::rough; }

VectorXd SupportFit::beyond_modes(Index load, const Adjoint& adjoint) const {
  VectorXd error = problem_->experiments[load].supports.error_transposed(adjoint.by_held);
  dense::project_out(errors_[load], error);
  return error;
}

MatrixXd SupportFit::gradients(const LoadLinearisation& linear, const MatrixXd& weights,
                               const Genes& genes) {
  MatrixXd errors = MatrixXd::Zero(errors_[linear.load].rows(), weights.cols());
  for (const auto [first, size] : reduced_->full().passes(weights.cols())) {
    if (!converged_) break;
    const std::vector<Adjoint> adjoints =
        solve_adjoints(*reduced_, linear, weights.middleCols(first, size), genes,
                       on_model(*problem_, for_proposals));
    for (Index j = 0; j < size; ++j) {
      converged_ &= adjoints[j].converged;
      errors.col(first + j) = beyond_modes(linear.load, adjoints[j]);
    }
  }
  return errors;
}

void SupportFit::add_mode(Index load, VectorXd error, const Genes& genes) {
  MatrixXd& errors = errors_[load];
  error.normalize();
  dense::project_out(errors, error);
  if (!(error.norm() > 0.5)) return;
  error.normalize();

  errors.conservativeResize(Eigen::NoChange, errors.cols() + 1);
  errors.rightCols(1) = error;
  converged_ &= BasisEnrichment(*reduced_).add_modes(
      load, problem_->experiments[load].supports.error(error), prior_widening, genes,
      on_model(*problem_, for_responses));
}

/// Returns the deviance before the weights are renewed, since that changes its zero.
double SupportFit::refit(Genes& genes) {
  genes = polish(*reduced_, genes, mode_reach);
  const double deviance = reduced_->deviance(genes);
  reduced_->reweigh(genes);
  return deviance;
}

/// Returns whether they gained enough for others to be worth trying.
bool SupportFit::add_residual_modes(Genes& genes) {
  const Linearisation before = reduced_->least_squares()(genes, false);
  for (const LoadLinearisation& load : reduced_->linearise_loads(genes)) {
    if (!problem_->experiments[load.load].supports.empty())
      add_mode(load.load, gradients(load, load.residuals, genes), genes);
  }
  return before.deviance - refit(genes) >
         least_mode_gain + least_mode_share * before.residuals.squaredNorm();
}

/// The same.
bool SupportFit::add_parameter_modes(Genes& genes) {
  Linearisations all = reduced_->linearise_loads(genes);
  for (LoadLinearisation& load : all) load.eliminate_nuisance();
  const MatrixXd root = covariance_root(reduced_->spans(), condense(all));

  double largest = 0;
  for (const LoadLinearisation& load : all) {
    if (problem_->experiments[load.load].supports.empty()) continue;
    const auto [influences, errors] =
        dense::left_singular_pairs(gradients(load, dense::times(load.jacobian, root), genes));
    for (Eigen::Index j = 0; j < influences.size() && influences(j) > least_influence && converged_;
         ++j)
      add_mode(load.load, errors.col(j), genes);
    largest = std::max(largest, influences(0));
  }
  refit(genes);
  return largest > lasting_influence;
}

Genes SupportFit::add_modes(Genes genes) {
  for (int step = 0; step < most_residual_modes && converged_ && add_residual_modes(genes);
       ++step) {
  }
  for (int round = 0; round < most_parameter_rounds && converged_ && add_parameter_modes(genes);
       ++round) {
  }
  return genes;
}

}  // namespace voxfit
