#include "src/problem/enrichment.hpp"

#include <algorithm>

#include "fem/dense/algebra.hpp"
#include "kernels/launch/launch.hpp"
#include "src/problem/tolerances.hpp"

namespace voxfit {
namespace {

/// A rough solve only shrinks the reduced model's error by this factor.
constexpr double rough_reduction = 1e-2;
/// One that steers a search needs still less, since the next move would undo it.
constexpr double steering_reduction = 0.03;
/// A solve that checks the reduced model must be well below the least error that a sweep can ask
/// for.
constexpr double checking_tolerance = 1e-6;
/// The optimum shifts by the derivatives' error times the conditioning. This shift is allowed, in
/// standard errors.
constexpr double derivatives_shift = 0.01;
constexpr double tightest_for_derivatives = 1e-4;
/// Along the principal directions of the misfit, the conditioning no longer enters.
constexpr double principal_tolerance = 3e-3;
/// A platen's response only proposes an amount, and the solves at that are exact.
constexpr Roughness for_platens{.tolerance = 3e-2};

}  // namespace

BasisEnrichment::BasisEnrichment(ReducedProblem& reduced)
    : reduced_(&reduced),
      full_(&reduced.full()),
      problem_(&reduced.problem()),
      u_(full_->zero_vector()),
      kept_(problem_->experiments.size()),
      tolerances_(problem_->experiments.size(), problem_->solver.tolerance) {}

Eigen::VectorXd BasisEnrichment::guess(Index load, const Genes& genes) {
  const fem::ReducedModel& model = reduced_->model(load);
  Eigen::VectorXd coordinates = reduced_->coordinates(load, reduced_->constants(genes));
  if (model.modes() > 0) full_->prescribe(load, model.held(coordinates));
  full_->prepare(load, problem_->parameters.materials(genes));
  model.expand(coordinates, u_);
  return coordinates;
}

bool BasisEnrichment::add_modes(Index load, const Eigen::MatrixXd& shapes, double deviation,
                                const Genes& genes, Roughness roughness) {
  bool converged = true;
  full_->prepare(load, problem_->parameters.materials(genes));
  for (const auto [first, size] : full_->passes(shapes.cols())) {
    std::vector<RightSide> sides;
    for (Index j = first; j < first + size; ++j) sides.push_back({shapes.col(j)});
    std::vector<fem::DoubleVector> responses = full_->solve_for(sides, roughness, converged);
    for (Index i = 0; i < size; ++i) {
      reduced_->add_mode(load, sides[i].held, deviation);
      reduced_->enrich(
          load, responses[i],
          reduced_->model(load).mode_responses(reduced_->constants(genes)).rightCols(1), genes);
    }
  }
  return converged;
}

bool BasisEnrichment::add_platens(Index load, const Genes& genes) {
  const Experiment& experiment = problem_->experiments[load];
  const Platens& platens = experiment.platens;
  if (platens.shapes().cols() == 0 || reduced_->model(load).modes() > 0) return true;

  bool converged = true;
  // Without the response to the rest of the load, the first amounts would be far off.
  if (!experiment.loading.is_idle()) {
    const Eigen::VectorXd coordinates = guess(load, genes);
    fem::Accuracy rough = full_->accuracy();
    rough.reduction = rough_reduction;
    converged = full_->solve(u_, rough).convergence.converged;
    reduced_->enrich(load, u_, coordinates, genes);
  }
  return add_modes(load, platens.shapes(), platens.deviation(), genes, for_platens) && converged;
}

/// An error e of the solution moves chi by e * signal at most, and chi2 by 2 chi times that.
double BasisEnrichment::tolerance_for(const Misfit& misfit) const {
  const double needed = chi2_tolerance / (2 * std::sqrt(misfit.chi2 + 1) * misfit.signal);
  return std::min(problem_->solver.tolerance, std::max(needed, tightest_tolerance));
}

/// Fresh memory costs more than the copy, so the last one's serves where nobody holds that.
std::shared_ptr<const fem::DoubleVector> BasisEnrichment::keep_solution(Index load) {
  auto& kept = kept_[load];
  if (kept.use_count() != 1) kept = std::make_shared<fem::DoubleVector>(full_->device(), u_.size());
  for_each(full_->device(), flat_size(u_),
           kernels::Convert<double, double>{flat(u_), 1, flat(*kept)});
  return kept;
}

Trial BasisEnrichment::solve_at(const Genes& genes, Effort effort) {
  if (effort != Effort::scouting) incumbent_.clear();
  SolvedTrial trial = solve(genes, effort);
  if (effort != Effort::scouting) incumbent_ = std::move(trial.loads);
  return {genes, trial.converged, trial.exact};
}

SolvedTrial BasisEnrichment::solve(const Genes& genes, Effort effort,
                                   const std::vector<Index>& loads) {
  SolvedTrial trial{{genes}, std::vector<LoadSolution>(problem_->experiments.size())};
  for (const Index l : loads) {
    trial.converged &= add_platens(l, genes);
    const Eigen::VectorXd coordinates = guess(l, genes);
    fem::Accuracy accuracy = full_->accuracy();
    accuracy.tolerance = effort == Effort::checking
                             ? std::min(accuracy.tolerance, checking_tolerance)
                             : tolerances_[l];
    if (effort == Effort::scouting) accuracy.reduction = rough_reduction;
    if (effort == Effort::rough) accuracy.reduction = steering_reduction;
    accuracy.unconfirmed = accuracy.reduction > 0;
    LoadSolution& solution = trial.loads[l] = full_->solve(u_, accuracy);
    if (reduced_->model(l).modes() > 0) solution.held = reduced_->model(l).held(coordinates);
    solution.prior_chi2 = reduced_->prior_chi2(l, coordinates);
    if (effort != Effort::scouting) solution.on_device = keep_solution(l);
    if (solution.convergence.iterations > 0) reduced_->enrich(l, u_, coordinates, genes);

    const double needed = tolerance_for(solution.misfit);
    if (effort == Effort::rough || effort == Effort::exact)
      tolerances_[l] = std::min(problem_->solver.tolerance, 0.9 * needed);

    trial.converged &= solution.convergence.converged;
    trial.exact &= solution.convergence.error <= needed &&
                   (!accuracy.unconfirmed || problem_->solver.options.factors() ||
                    solution.convergence.iterations == 0);
  }
  return trial;
}

void BasisEnrichment::bound_chi(const Genes& genes, double error) {
  const double for_each_load = error / std::sqrt(static_cast<double>(reduced_->loads().size()));
  for (const Index l : reduced_->loads()) {
    const Eigen::VectorXd coordinates = guess(l, genes);
    fem::Accuracy accuracy = full_->accuracy();
    accuracy.tolerance = std::min(for_each_load / incumbent_[l].misfit.signal, 1.0);
    accuracy.reduction = rough_reduction;
    accuracy.unconfirmed = true;
    accuracy.least_rate = 1;
    if (full_->improve(u_, accuracy)) reduced_->enrich(l, u_, coordinates, genes);
  }
}

/// The conditioning is the most by which the other genes widen a gene's error.
double BasisEnrichment::tolerance_of_derivatives(const Genes& genes) const {
  const Linearisation misfit = reduced_->linearise(genes, true, genes);
  const double conditioning = (covariance_root(reduced_->spans(), misfit).rowwise().norm().array() *
                               misfit.jacobian.colwise().norm().transpose().array())
                                  .maxCoeff();
  return std::fmin(std::fmax(derivatives_shift / conditioning, tightest_for_derivatives),
                   principal_tolerance);
}

/// The principal directions of the genes, but for those of which the data say nothing.
Eigen::MatrixXd BasisEnrichment::fixed_directions(const Genes& genes) const {
  const Eigen::VectorXd spans = reduced_->spans();
  const Eigen::MatrixXd root = covariance_root(spans, reduced_->linearise(genes, true, genes));
  const Eigen::ArrayXd errors = (spans.asDiagonal() * root).colwise().norm();
  return root.leftCols((errors < open_error).count()).colwise().normalized();
}

/// Scaling the whole stiffness only scales the displacements under forces, and leaves those under
/// prescribed ends. So where the genes can do that, one derivative follows from the others. It is
/// the largest, since a small one would be lost in their errors.
Eigen::MatrixXd BasisEnrichment::without_scale(Index load, const Genes& genes,
                                               const Eigen::MatrixXd& rates) const {
  const fem::Loading& loading = problem_->experiments[load].loading;
  const fem::ReducedModel& model = reduced_->model(load);
  const bool ends_move =
      model.modes() > 0 ||
      std::ranges::any_of(loading.whole_held().values, [](double value) { return value != 0; });
  const std::optional<Eigen::VectorXd> scaling = reduced_->scaling(genes);
  if (!scaling || (ends_move && !loading.whole_forces().entries.empty())) return rates;

  const Eigen::VectorXd& shares = *scaling;
  const Eigen::VectorXd constants = reduced_->constants(genes);
  const Eigen::MatrixXd moves = model.derivatives(constants, reduced_->coordinates(load, constants),
                                                  rates * shares.asDiagonal());
  Eigen::Index largest = 0;
  dense::transposed_times(moves, dense::times(model.stiffness(constants), moves))
      .diagonal()
      .maxCoeff(&largest);
  // Where nothing moves, rounding may have chosen a gene that has no part in the scaling.
  if (!(std::abs(shares(largest)) > 1e-6 * shares.norm())) shares.cwiseAbs().maxCoeff(&largest);
  Eigen::MatrixXd others(rates.rows(), rates.cols() - 1);
  others << rates.leftCols(largest), rates.rightCols(others.cols() - largest);
  return others;
}

bool BasisEnrichment::add_sensitivities(const Genes& genes, Effort effort) {
  fem::Accuracy accuracy = full_->accuracy();
  accuracy.tolerance = tightest_for_derivatives;
  accuracy.unconfirmed = true;
  const auto add = [&](const Eigen::MatrixXd& rates) {
    return std::ranges::all_of(reduced_->loads(), [&](Index l) {
      return add_derivatives(
          l, genes, reduced_->has_many_genes() ? rates : without_scale(l, genes, rates), accuracy);
    });
  };
  const Eigen::MatrixXd rates = reduced_->rates(genes);
  if (effort == Effort::rough) {
    accuracy.reduction = steering_reduction;
    return add(rates);
  }
  if (reduced_->has_many_genes()) {
    accuracy.tolerance = principal_tolerance;
    return add(dense::times(rates, fixed_directions(genes)));
  }
  // Poor derivatives may hide how alike they are, so the conditioning is checked again.
  accuracy.tolerance = tolerance_of_derivatives(genes);
  if (!add(rates)) return false;
  const double first = std::exchange(accuracy.tolerance, tolerance_of_derivatives(genes));
  return accuracy.tolerance > first / 2 || add(rates);
}

/// `rates` has a column of the terms' constants for each derivative.
bool BasisEnrichment::add_derivatives(Index load, const Genes& genes, const Eigen::MatrixXd& rates,
                                      const fem::Accuracy& accuracy) {
  const Index count = rates.cols();
  if (count == 0) return true;
  std::vector<fem::DoubleVector> derivatives;
  while (derivatives.size() < std::min(count, full_->at_a_time()))
    derivatives.push_back(full_->zero_vector());
  const fem::ReducedModel& model = reduced_->model(load);
  const Eigen::VectorXd constants = reduced_->constants(genes);
  Eigen::VectorXd coordinates = guess(load, genes);
  bool converged = true;
  for (Index first = 0; first < count && converged; first += derivatives.size()) {
    const Index size = std::min(derivatives.size(), count - first);
    coordinates.conservativeResizeLike(Eigen::VectorXd::Zero(model.coordinate_count()));
    const Eigen::MatrixXd starts =
        model.derivatives(constants, coordinates, rates.middleCols(first, size));
    std::vector<fem::Elasticity> changes;
    for (Index i = 0; i < size; ++i) {
      model.expand(starts.col(i), derivatives[i]);
      changes.push_back(problem_->specimen->terms.materials(rates.col(first + i)));
    }
    const auto states = full_->solve_derivatives(u_, changes, {derivatives.data(), size}, accuracy);
    for (Index i = 0; i < size; ++i) {
      if (states[i].iterations > 0) reduced_->enrich(load, derivatives[i], starts.col(i), genes);
      converged &= states[i].converged;
    }
    converged &= !full_->job().interrupted();
  }
  return converged;
}

double BasisEnrichment::error_of_chi(const Genes& genes, const std::vector<LoadSolution>& best) {
  double error = 0;
  for (const Index l : reduced_->loads()) {
    guess(l, genes);
    error = std::hypot(error, full_->estimate_error(u_) * best[l].misfit.signal);
  }
  return error;
}

}  // namespace voxfit
