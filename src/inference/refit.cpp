#include "src/inference/refit.hpp"

#include "fem/dense/algebra.hpp"
#include "src/optimise/polish.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {
namespace {

constexpr int most_descent_steps = 40;
/// In large changes (see Parameter::span). What is left after so short a step is of second order.
constexpr double last_descent_step = 0.01;
/// The basis holds the solution at the optimum and its derivatives. That is as good as two steps of
/// conjugate gradients, and right to 1% in energy while no strain's stiffness has grown by more
/// than this factor over another's.
constexpr double trusted_contrast = 1.3;
/// Further away, the reduced field must be right to this share, or to one standard error.
constexpr double trusted_field_error = 3e-3;
constexpr int most_refit_solves = 4;
/// Rounds that renew an estimated sigma or a robust loss's weights. Each gains about a digit.
constexpr int renewals = 3;

/// The same least squares, with a few rows in place of the kept values.
struct CompressedLoad {
  Eigen::MatrixXd values;  ///< the columns are the nuisance, the jacobian and the residuals
  Eigen::MatrixXd others;  ///< likewise, for reactions and priors
  Eigen::Index nuisance;

  CompressedLoad(const LoadLinearisation& load, Eigen::Index value_rows)
      : nuisance(load.nuisance.cols()) {
    Eigen::MatrixXd rows(load.residuals.size(), nuisance + load.jacobian.cols() + 1);
    rows.leftCols(nuisance) = load.nuisance;
    rows.middleCols(nuisance, load.jacobian.cols()) = load.jacobian;
    rows.rightCols(1) = load.residuals;
    others = rows.bottomRows(rows.rows() - value_rows);
    values = dense::triangle_of(rows.topRows(value_rows));
  }

  /// With the values' rows times `weight`, and the nuisance eliminated.
  LoadLinearisation eliminated(double weight) const {
    Eigen::MatrixXd rows(values.rows() + others.rows(), values.cols());
    rows.topRows(values.rows()) = weight * values;
    rows.bottomRows(others.rows()) = others;
    LoadLinearisation load{};
    load.nuisance = rows.leftCols(nuisance);
    load.jacobian = rows.middleCols(nuisance, rows.cols() - nuisance - 1);
    load.residuals = rows.rightCols(1);
    load.eliminate_nuisance();
    return load;
  }
};

}  // namespace

Linearisation Refitter::misfit(const std::vector<KeptLoad>& selection, const Genes& genes,
                               Sigma sigma) const {
  Linearisations loads;
  double deviance = 0;
  for (const KeptLoad& kept : selection) {
    const LoadLinearisation whole = reduced_->linearise_kept(kept.load, genes, kept.values);
    const CompressedLoad compressed(whole, kept.values.residuals.rows());
    const Whitening& whitening = reduced_->whitening(whole.load);
    // The few values of a load that lies nearly all outside the selection tell no sigma.
    const auto fitted = static_cast<double>(compressed.values.cols());
    const bool estimates =
        sigma == Sigma::own && whitening.noise.freedom > 0 && kept.count > 2 * fitted;
    const double share = estimates ? kept.share : 1;

    double scale = whole.noise_scale;
    LoadLinearisation own = compressed.eliminated(1);
    // As large as the sum over all values would be, before it is divided by sigma.
    const auto squares = [&] {
      return own.residuals.head(compressed.values.rows()).squaredNorm() * scale * scale / share;
    };
    for (int round = 0; estimates && round < renewals; ++round) {
      scale = whitening.noise_scale(squares());
      own = compressed.eliminated(whole.noise_scale / scale);
    }
    deviance += estimates ? share * whitening.noise.deviance(squares()) +
                                own.residuals.tail(compressed.others.rows()).squaredNorm()
                          : own.residuals.squaredNorm();
    loads.push_back(std::move(own));
  }
  Linearisation condensed = condense(loads);
  condensed.deviance = deviance;
  return condensed;
}

/// Gauss-Newton within a trust region. A full step may overshoot, as it does where a Poisson ratio
/// is only loosely fixed, and would then swing between the ends of the range.
std::optional<Refit> Refitter::descend(const Selection& chosen, Genes genes) const {
  std::vector<KeptLoad> selection;
  for (const auto& [load, kept] : chosen)
    selection.push_back(
        {load, kept.sum(), kept.size() > 0 ? kept.mean() : 1, reduced_->keep(load, kept)});
  const Eigen::VectorXd spans = problem().parameters.spans();
  Linearisation here = misfit(selection, genes, Sigma::own);
  double radius = 1;
  for (int step = 0; step < most_descent_steps && !reduced_->job().interrupted(); ++step) {
    Genes move = polish(here, genes) - genes;
    const double wanted = move.cwiseProduct(spans).lpNorm<Eigen::Infinity>();
    const double length = std::min(wanted, radius);
    if (wanted > radius) move *= radius / wanted;
    if (!problem().parameters.admits(genes + move)) {
      if (length < last_descent_step) return std::nullopt;
      radius = length / 3;
      continue;
    }
    if (length < last_descent_step) {
      return Refit{
          genes + move, covariance_root(spans, here).rowwise().norm(),
          covariance_root(spans, misfit(selection, *optimum_, Sigma::shared)).rowwise().norm()};
    }

    Linearisation there = misfit(selection, genes + move, Sigma::own);
    const double promised =
        here.residuals.squaredNorm() - (here.residuals + here.jacobian * move).squaredNorm();
    const double gained = here.deviance - there.deviance;
    radius = gained > promised / 4 ? std::min(2 * radius, 1.0) : length / 3;
    if (!(gained > 0)) continue;
    genes += move;
    here = std::move(there);
  }
  return std::nullopt;
}

bool Refitter::is_near_optimum(const Genes& genes) const {
  const auto [least, most] =
      fem::energy_ratios(problem().elasticity(*optimum_), problem().elasticity(genes));
  return most <= trusted_contrast * least;
}

std::optional<Refit> Refitter::fit_from(const Selection& selection, Genes genes) {
  double signal = 0;
  for (const Index l : reduced_->loads())
    signal = std::hypot(signal, solution_->loads[l].misfit.signal);
  for (int solves = 0;; ++solves) {
    if (reduced_->job().interrupted()) return std::nullopt;
    std::optional<Refit> refit = descend(selection, genes);
    if (!refit || is_near_optimum(refit->genes)) return refit;
    genes = refit->genes;
    BasisEnrichment enrichment(*reduced_);
    if (enrichment.error_of_chi(genes, solution_->loads) <
        std::max(1.0, trusted_field_error * signal))
      return refit;
    if (solves == most_refit_solves || !enrichment.solve(genes, Effort::scouting).converged)
      return std::nullopt;
  }
}

std::optional<Refit> Refitter::fit(const Selection& selection) {
  return fit_from(selection, *optimum_);
}

std::optional<Refit> Refitter::fit_load(Index load) {
  const Experiment& experiment = problem().experiments[load];
  const Selection all{{load, Eigen::VectorXd::Ones(experiment.observation->size())}};
  std::optional<Refit> refit = fit(all);
  if (!experiment.spec.measured || experiment.spec.measured->loss == Loss::squared) return refit;
  for (int round = 0; refit && round < renewals; ++round) {
    reduced_->reweigh(refit->genes);
    refit = fit_from(all, refit->genes);
  }
  reduced_->reweigh(*optimum_);
  return refit;
}

}  // namespace voxfit
