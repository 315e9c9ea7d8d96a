#include "src/studies/fit.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/errors.hpp"
#include "src/diagnostics/convergence_checks.hpp"
#include "src/diagnostics/estimate_checks.hpp"
#include "src/diagnostics/load_checks.hpp"
#include "src/diagnostics/material_checks.hpp"
#include "src/diagnostics/misfit_checks.hpp"
#include "src/diagnostics/rivals.hpp"
#include "src/maps/map_fit.hpp"
#include "src/studies/best_fit.hpp"
#include "src/studies/front.hpp"

namespace voxfit {
namespace {

/// Of the forces, all over the ranges: only enough that no other basin stays out of sight.
constexpr double rough_accuracy = 0.02;

/// Takes over the optimum's solutions, and solves the loads without measurements there.
void post_process(FullProblem& full, BestFit& best, FitResult& result) {
  result.optimum = best.genes;
  result.search = std::move(best.log);
  result.evaluations = best.evaluations;
  result.materials = full.problem().parameters.materials(best.genes);
  for (Index l = 0; l < best.loads.size(); ++l)
    result.loads.push_back(full.post_process(l, result.materials, std::move(best.loads[l])));
}

ModelErrors model_errors(const ReducedProblem& reduced, const SupportFit& supports,
                         const BestFit& best, const Case& spec, FitResult& result) {
  ModelErrors errors = find_model_errors(reduced, supports, best.genes, result, spec.image,
                                         spec.search.budget && best.found());
  if (best.found() && !errors.converged) warn_of_unfinished_errors(result);
  return errors;
}

/// `added` is a covariance beside that of the measured ends, in the same coordinates.
void estimate_errors(const Problem& problem, const Linearisations& loads, const ModelErrors& errors,
                     const Eigen::MatrixXd& added, const SearchSpec& spec, FitResult& result) {
  result.covariance = covariance_at(problem, loads, errors.measured_ends + added, result);
  static_cast<Estimates&>(result) =
      estimates_at(problem.parameters, result.optimum, result.covariance.reported, spec.polish);
  result.budget = budget_at(problem, loads, result.optimum, result, result.covariance, errors);
}

/// Replaces the uniform model's solution and estimates by the maps'. The model's errors carry over.
void add_maps(const ReducedProblem& reduced, const ModelErrors& errors, const SearchSpec& spec,
              FitResult& result) {
  MapFit map = fit_map(reduced, result.optimum, result, result);
  const Problem problem = reduced.problem().on(map.specimen);
  result.optimum = map.genes;
  result.materials = std::move(map.materials);
  result.loads = std::move(map.loads);

  const Linearisations loads = with_offsets(std::move(map.linearisations), result.cameras);
  Linearisations alone = loads;
  for (LoadLinearisation& load : alone) load.eliminate_nuisance();
  const Eigen::MatrixXd root = covariance_root(reduced.spans(), condense(alone));
  const Eigen::MatrixXd inverse = dense::inverse(root);
  Eigen::MatrixXd by_map =
      dense::times_transposed(dense::times(inverse, map.gene_covariance), inverse);
  by_map.diagonal().array() -= 1;
  estimate_errors(problem, loads, errors.in_terms_of(root), by_map, spec, result);

  map.estimate.common_errors.resize(result.materials.size());
  for (Index j = 0; j < problem.parameters.size(); ++j) {
    double& common = map.estimate.common_errors[problem.parameters[j].material];
    if (problem.parameters[j].is_modulus())
      common = std::max(common, result.budget.total(j) / result.parameters[j].value);
  }
  map.specimen->map = std::make_shared<const MapEstimate>(std::move(map.estimate));
  result.mapped = map.specimen;
}

void refit_parts(ReducedProblem& reduced, FitResult& result) {
  Refitter refitter(reduced, result.optimum, result);
  result.halves = refit_halves(refitter, result.covariance);
  add_spreads(reduced.problem().parameters, result.halves, result);
  result.load_fits = refit_loads(refitter, result.covariance);
}

/// Returns whether the model clearly explains all points.
bool diagnose(const Problem& problem, FitResult& result) {
  Warnings& warnings = result.warnings;
  const Yardstick yardstick(problem, result, result.budget);
  const std::vector<Index> blameless =
      check_loads(problem, result, result.load_fits, yardstick, warnings);
  const bool explained =
      check_misfit(problem.experiments, result, result.covariance, yardstick, blameless, warnings);
  check_laws(*problem.specimen, result.materials, warnings);
  check_estimates(problem, result.optimum, result, result.covariance, warnings);
  result.further_loads =
      further_loads(problem, result.optimum, result.covariance.independent, result, result);
  advise_loads(problem, result, result.further_loads, warnings);
  check_definiteness(problem, result.materials, warnings);
  // The errors of an unfinished map would pass for a lack of data.
  if (result.mapped && result.converged) check_maps(*result.mapped, warnings);
  check_totals(problem.parameters, result, result.budget, warnings);
  check_halves(problem.parameters, result.halves, yardstick, warnings);
  return explained;
}

/// Other basins, the posterior and the Pareto front, which need solves far from the optimum.
void explore_ranges(ReducedProblem& reduced, const SearchSpec& spec, FitResult& result) {
  // A posterior weighs every basin itself.
  if (reduced.gene_count() > 1 && spec.samples == 0)
    check_rivals(reduced, result.optimum, result, result.warnings);
  const bool pareto = spec.algorithm == ea::Algorithm::nsga2;
  if (spec.samples == 0 && !pareto) return;

  Training training(reduced, [&] { reduced.full().job().checkpoint(result.search); });
  training.cover_ranges(rough_accuracy);
  if (spec.samples > 0) {
    result.posterior = sample_posterior(training, spec, result.optimum, result, result);
    result.evaluations += result.posterior->evaluations;
    check_posterior(reduced.problem().parameters, *result.posterior, result);
  }
  if (pareto) trace_front(training, spec, result);
}

}  // namespace

void require_fittable(const Problem& problem) {
  if (problem.parameters.size() == 0) {
    throw InputError("{}: nothing to fit: give an E or a nu as {{ min = ..., max = ... }}",
                     problem.where);
  }
  if (!problem.has_measurements()) {
    throw InputError("{}: nothing to fit to: no load has a 'measured' table or a 'reaction'",
                     problem.where);
  }
  const MaterialSpec& first = problem.specimen->materials[0];
  if (problem.parameters.size() == 1 && !first.law && !first.map && problem.scale_is_open()) {
    throw InputError(
        "{}: E cannot be found, since prescribed displacements give the same field for any "
        "modulus; add a measured 'reaction', or apply a 'force'",
        first.where);
  }
}

FitResult fit(const Analysis& analysis, kernels::Device& device, const Job& job) {
  require_fittable(analysis.problem);
  const SearchSpec& spec = analysis.spec.search;
  Stopwatch watch;
  FitResult result;
  FullProblem full(analysis.problem, device, job);
  ReducedProblem reduced(full);
  SupportFit supports(reduced);
  result.seconds.setup = watch.lap();

  // Search, polish, enrich and confirm, and again wherever the cameras' points must move.
  BestFit best = find_aligned_fit(reduced, supports, spec, result.cameras, result);
  post_process(full, best, result);
  const ModelErrors errors = model_errors(reduced, supports, best, analysis.spec, result);
  if (analysis.spec.has_map() && best.found()) {
    add_maps(reduced, errors, spec, result);
  } else {
    estimate_errors(full.problem(),
                    with_offsets(reduced.linearise_loads(best.genes), result.cameras), errors,
                    0 * errors.measured_ends, spec, result);
    refit_parts(reduced, result);
  }
  // A search that ran out of time would have its faults blamed on the data.
  const bool explained =
      !best.out_of_time &&
      diagnose(result.mapped ? full.problem().on(result.mapped) : full.problem(), result);
  // The reduced model knows nothing of a map.
  if (best.found() && !result.mapped)
    result.landscape = survey_landscape(reduced, best.genes, result);
  if (result.converged && !result.mapped) explore_ranges(reduced, spec, result);
  check_solves(full.problem(), result, result);
  if (result.converged && job.out_of_time()) warn_of_unfinished_checks(result);

  result.add_work(full);
  result.conclude(analysis, full);
  if (explained && result.converged) withdraw_mix_ups(result.warnings);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
