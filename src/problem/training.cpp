#include "src/problem/training.hpp"

#include "src/base/statistics.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {
namespace {

constexpr Index candidate_count = 256;
/// The estimate only ranks the candidates, so a single small error at its worst may be luck.
constexpr int passes_needed = 3;

}  // namespace

void ReducedError::include(const ReducedError& other) {
  // A NaN counts as the worst error.
  const auto worse = [](double a, double b) { return std::isnan(a) || a > b ? a : b; };
  *this = {worse(force, other.force), worse(misfit, other.misfit),
           worse(relative_misfit, other.relative_misfit), checks + other.checks};
}

Training::Training(ReducedProblem& reduced, std::function<void()> on_solve)
    : reduced_(&reduced),
      enrichment_(reduced),
      on_solve_(std::move(on_solve)),
      steps_(reduced.loads().size()) {
  const Problem& problem = reduced.problem();
  const fem::Elasticity middle = problem.elasticity(reduced.middle());
  for (const Index l : reduced.loads())
    sketches_.emplace_back(reduced.full().device(), reduced.projector(), problem.mesh(),
                           problem.experiments[l].loading, reduced.model(l), middle);
}

Eigen::ArrayXd Training::estimates(Index k, const Eigen::MatrixXd& candidates) {
  return Eigen::ArrayXd::NullaryExpr(candidates.cols(), [&](Index i) {
    const Eigen::VectorXd constants = reduced_->constants(candidates.col(i));
    const double estimate =
        sketches_[k].estimate(constants, reduced_->coordinates(reduced_->loads()[k], constants));
    return std::isnan(estimate) ? HUGE_VAL : estimate;
  });
}

/// Points inside and on faces, and the corners or as many of them: errors grow towards the outside.
Eigen::MatrixXd Training::fresh_candidates(Index step) const {
  const Index genes = reduced_->problem().parameters.size();
  Eigen::MatrixXd inside = sobol_points(genes, candidate_count * step, candidate_count);
  Eigen::MatrixXd corners = inside.array().round();
  inside = (1.5 * inside.array() - 0.25).max(0).min(1);
  if (genes <= 8) {
    corners = Eigen::MatrixXd::NullaryExpr(
        genes, Index{1} << genes, [](Index j, Index i) { return static_cast<double>(i >> j & 1); });
  }
  return (Eigen::MatrixXd(genes, inside.cols() + corners.cols()) << inside, corners).finished();
}

ReducedError Training::error_between(const Eigen::VectorXd& approximate,
                                     const Eigen::VectorXd& exact) const {
  ReducedError error;
  double scale = 0;
  for (const Index l : reduced_->loads()) {
    const Experiment& load = reduced_->problem().experiments[l];
    const Index row = reduced_->first_row(l);
    const auto forces = Eigen::seqN(row + 1, load.loading.reaction_rows());
    double largest = std::max(exact(forces).lpNorm<Eigen::Infinity>(), 1e-300);
    for (const BoundarySpec& boundary : load.spec.boundaries)
      largest = std::max(largest, to_vector(boundary.force).norm());
    error.include(
        {.force =
             (approximate - exact)(forces).cwiseAbs().maxCoeff<Eigen::PropagateNaN>() / largest});
    error.misfit += std::abs(approximate(row) - exact(row));
    // A deviance with an unknown sigma changes by its freedom times the squares' relative change.
    const double freedom = reduced_->whitening(l).noise.freedom;
    scale += freedom > 0 ? freedom : exact(row);
  }
  error.relative_misfit = error.misfit / std::max(scale, 10.0);
  error.checks = 1;
  return error;
}

ReducedError Training::check(const Genes& genes, Effort effort) {
  const Eigen::VectorXd before = reduced_->response(genes);
  SolvedTrial trial = enrichment_.solve(genes, effort);
  // The first exact solve only finds out how tight a tolerance chi2 needs.
  if (effort == Effort::exact && !trial.exact && trial.converged)
    trial = enrichment_.solve(genes, effort);
  converged_ &= trial.converged;
  on_solve_();
  // The projection of a rough solve is more accurate than the solve itself.
  return error_between(before, effort == Effort::scouting ? reduced_->response(genes)
                                                          : reduced_->response(trial.loads));
}

/// Solves where the estimate is worst. What that changes at any candidate is an error that the
/// reduced problem had before.
ReducedError Training::step_at_worst(Index k, const Eigen::MatrixXd& also) {
  Eigen::MatrixXd candidates = fresh_candidates(steps_[k]);
  candidates.conservativeResize(Eigen::NoChange, candidates.cols() + also.cols());
  if (also.size() > 0) candidates.rightCols(also.cols()) = also;
  candidates = reduced_->problem().parameters.admitted(candidates);
  if (candidates.cols() == 0) candidates = reduced_->middle();
  const Responses before = ReducedBatch(*reduced_, reduced_->full().device()).responses(candidates);
  Eigen::ArrayXd errors = estimates(k, candidates);
  // The same error of the field is a larger share of a small chi2. So every second step divides the
  // estimates by chi, which favours candidates that fit well.
  const Eigen::ArrayXd deviances = reduced_->deviances(before).colwise().sum();
  if (steps_[k]++ % 2 == 1) errors /= (deviances - std::min(deviances.minCoeff(), 0.0) + 10).sqrt();
  Index worst = 0;
  errors.maxCoeff(&worst);

  converged_ &=
      enrichment_.solve(candidates.col(worst), Effort::scouting, {reduced_->loads()[k]}).converged;
  on_solve_();
  const Responses after = ReducedBatch(*reduced_, reduced_->full().device()).responses(candidates);
  ReducedError error;
  for (Eigen::Index i = 0; i < candidates.cols(); ++i)
    error.include(error_between(before.col(i), after.col(i)));
  return error;
}

bool Training::cover_ranges(double accuracy, const Eigen::MatrixXd& also) {
  const Index most = most_solves(reduced_->problem().parameters.size());
  bool covered = true;
  for (Index k = 0; k < steps_.size(); ++k) {
    int passes = 0;
    while (passes < passes_needed && converged_ && steps_[k] < most) {
      const ReducedError error = step_at_worst(k, also);
      passes = error.within(accuracy) ? passes + 1 : 0;
    }
    covered &= passes == passes_needed;
  }
  return covered && converged_;
}

ReducedError Training::cover_points(const Eigen::MatrixXd& points, double tolerance) {
  std::vector<Index> left;
  for (Eigen::Index i = 0; i < points.cols(); i += points.cols() / (2 * candidate_count) + 1)
    left.push_back(i);
  for (const auto& gene : points.rowwise()) {
    gene.minCoeff(&left.emplace_back());
    gene.maxCoeff(&left.emplace_back());
  }
  ReducedError largest;
  for (int passes = 0; passes < passes_needed && converged_ && !left.empty() &&
                       largest.checks < most_solves(points.rows()) / 2;) {
    Eigen::ArrayXd errors = Eigen::ArrayXd::Zero(std::ssize(left));
    for (Index k = 0; k < sketches_.size(); ++k) errors += estimates(k, points(Eigen::all, left));
    const Index chosen = left[std::max_element(errors.begin(), errors.end()) - errors.begin()];
    std::erase(left, chosen);
    const ReducedError error = check(points.col(chosen), Effort::exact);
    passes = error.misfit <= tolerance ? passes + 1 : 0;
    largest.include(error);
  }
  return largest;
}

}  // namespace voxfit
