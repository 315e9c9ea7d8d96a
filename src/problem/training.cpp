#include "src/problem/training.hpp"

#include "src/base/statistics.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {
namespace {

constexpr Index candidate_count = 256;
/// The estimate only ranks, so one small error at its favourite may be luck.
constexpr int passes_needed = 3;

}  // namespace

Coverage::Coverage(FullModel& full, Surrogate& surrogate, kernels::Device& device,
                   std::function<void()> on_solve)
    : surrogate_(&surrogate),
      device_(&device),
      enrichment_(surrogate.model(), full, surrogate),
      on_solve_(std::move(on_solve)),
      steps_(surrogate.loads().size()) {
  const Model& model = surrogate.model();
  const auto middle = lame_of(model.parameters.materials(model.parameters.middle()), model.phases);
  for (const Index l : surrogate.loads())
    sketches_.emplace_back(device, surrogate.projector(), model.mesh, model.loads[l].loading,
                           surrogate.reduced(l), middle);
}

Eigen::ArrayXd Coverage::estimates(Index k, const Eigen::MatrixXd& candidates) {
  const Model& model = surrogate_->model();
  return Eigen::ArrayXd::NullaryExpr(candidates.cols(), [&](Index i) {
    const double estimate =
        sketches_[k].estimate(lame_of(model.parameters.materials(candidates.col(i)), model.phases));
    return std::isnan(estimate) ? HUGE_VAL : estimate;
  });
}

/// Points inside and on faces, and the corners or as many of them: errors grow towards the outside.
Eigen::MatrixXd Coverage::fresh_candidates(Index step) const {
  const Index genes = surrogate_->model().parameters.size();
  Eigen::MatrixXd inside = sobol_points(genes, candidate_count * step, candidate_count);
  Eigen::MatrixXd corners = inside.array().round();
  inside = (1.5 * inside.array() - 0.25).max(0).min(1);
  if (genes <= 8) {
    corners = Eigen::MatrixXd::NullaryExpr(
        genes, Index{1} << genes, [](Index j, Index i) { return static_cast<double>(i >> j & 1); });
  }
  return (Eigen::MatrixXd(genes, inside.cols() + corners.cols()) << inside, corners).finished();
}

Gap Coverage::gap_between(const Eigen::VectorXd& reduced, const Eigen::VectorXd& full) const {
  Gap gap;
  double scale = 0;
  for (const Index l : surrogate_->loads()) {
    const Load& load = surrogate_->model().loads[l];
    const Index row = surrogate_->first_row(l);
    const auto forces = Eigen::seqN(row + 1, load.loading.reaction_rows());
    double largest = std::max(full(forces).lpNorm<Eigen::Infinity>(), 1e-300);
    for (const BoundarySpec& boundary : surrogate_->model().spec.loads[l].boundaries)
      largest = std::max(largest, to_vector(boundary.force).norm());
    gap.include(
        {.force = (reduced - full)(forces).cwiseAbs().maxCoeff<Eigen::PropagateNaN>() / largest});
    gap.misfit += std::abs(reduced(row) - full(row));
    // A deviance with an unknown sigma changes by its freedom times the squares' relative change.
    const double freedom = surrogate_->weighing(l).noise.freedom;
    scale += freedom > 0 ? freedom : full(row);
  }
  gap.relative_misfit = gap.misfit / std::max(scale, 10.0);
  gap.checks = 1;
  return gap;
}

Gap Coverage::check(const Genes& genes, Enrichment::Effort effort) {
  const Eigen::VectorXd before = surrogate_->response(genes);
  Trial trial = enrichment_.solve_at(genes, effort);
  // The first one finds out what tolerance it takes.
  if (effort == Enrichment::Effort::exact && !trial.exact && trial.converged)
    trial = enrichment_.solve_at(genes, effort);
  converged_ &= trial.converged;
  on_solve_();
  // The projection of a rough solve is more accurate than the solve itself.
  return gap_between(before, effort == Enrichment::Effort::scouting
                                 ? surrogate_->response(genes)
                                 : surrogate_->response(trial.loads));
}

/// What the solve changes at any candidate, the reduced model was wrong by before.
Gap Coverage::step_at_worst(Index k, const Eigen::MatrixXd& also) {
  Eigen::MatrixXd candidates = fresh_candidates(steps_[k]);
  candidates.conservativeResize(Eigen::NoChange, candidates.cols() + also.cols());
  if (also.size() > 0) candidates.rightCols(also.cols()) = also;
  const Responses before = ReducedBatch(*surrogate_, *device_).responses(candidates);
  Eigen::ArrayXd errors = estimates(k, candidates);
  // The same error of the field is a larger share of a small chi2, so every other step looks there.
  const Eigen::ArrayXd deviances = surrogate_->deviances(before).colwise().sum();
  if (steps_[k]++ % 2 == 1) errors /= (deviances - std::min(deviances.minCoeff(), 0.0) + 10).sqrt();
  Index worst = 0;
  errors.maxCoeff(&worst);

  converged_ &=
      enrichment_
          .solve_at(candidates.col(worst), Enrichment::Effort::scouting, {surrogate_->loads()[k]})
          .converged;
  on_solve_();
  const Responses after = ReducedBatch(*surrogate_, *device_).responses(candidates);
  Gap gap;
  for (Eigen::Index i = 0; i < candidates.cols(); ++i)
    gap.include(gap_between(before.col(i), after.col(i)));
  return gap;
}

bool Coverage::cover_ranges(double accuracy, const Eigen::MatrixXd& also) {
  const Index most = most_solves(surrogate_->model().parameters.size());
  bool covered = true;
  for (Index k = 0; k < steps_.size(); ++k) {
    int passes = 0;
    while (passes < passes_needed && converged_ && steps_[k] < most) {
      const Gap gap = step_at_worst(k, also);
      passes = gap.force <= accuracy && gap.relative_misfit <= 10 * accuracy ? passes + 1 : 0;
    }
    covered &= passes == passes_needed;
  }
  return covered && converged_;
}

Gap Coverage::cover_points(const Eigen::MatrixXd& points, double tolerance) {
  std::vector<Index> left;
  for (Eigen::Index i = 0; i < points.cols(); i += points.cols() / (2 * candidate_count) + 1)
    left.push_back(i);
  for (const auto& gene : points.rowwise()) {
    gene.minCoeff(&left.emplace_back());
    gene.maxCoeff(&left.emplace_back());
  }
  Gap largest;
  for (int passes = 0; passes < passes_needed && converged_ && !left.empty() &&
                       largest.checks < most_solves(points.rows()) / 2;) {
    Eigen::ArrayXd errors = Eigen::ArrayXd::Zero(std::ssize(left));
    for (Index k = 0; k < sketches_.size(); ++k) errors += estimates(k, points(Eigen::all, left));
    const Index chosen = left[std::max_element(errors.begin(), errors.end()) - errors.begin()];
    std::erase(left, chosen);
    const Gap gap = check(points.col(chosen), Enrichment::Effort::exact);
    passes = gap.misfit <= tolerance ? passes + 1 : 0;
    largest.include(gap);
  }
  return largest;
}

}  // namespace voxfit
