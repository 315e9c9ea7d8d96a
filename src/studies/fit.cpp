#include "src/studies/fit.hpp"

#include "src/base/errors.hpp"
#include "src/diagnostics/convergence_checks.hpp"
#include "src/diagnostics/estimate_checks.hpp"
#include "src/diagnostics/load_checks.hpp"
#include "src/diagnostics/misfit_checks.hpp"
#include "src/diagnostics/rivals.hpp"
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

void estimate_errors(const ReducedProblem& reduced, const SupportFit& supports, const BestFit& best,
                     const Case& spec, FitResult& result) {
  const Problem& problem = reduced.problem();
  const ModelErrors errors = find_model_errors(reduced, supports, best.genes, result, spec.image,
                                               spec.search.budget && best.found());
  if (best.found() && !errors.converged) warn_of_unfinished_errors(result);
  const Linearisations loads = with_offsets(reduced.linearise_loads(best.genes), result.cameras);
  result.covariance = covariance_at(problem, loads, errors.measured_ends, result);
  static_cast<Estimates&>(result) =
      estimates_at(problem.parameters, best.genes, result.covariance.reported, spec.search.polish);
  result.budget = budget_at(problem, loads, best.genes, result, result.covariance, errors);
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
  if (problem.parameters.size() == 1 && !first.law && problem.scale_is_open()) {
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
  estimate_errors(reduced, supports, best, analysis.spec, result);
  refit_parts(reduced, result);
  // A search that ran out of time would have its faults blamed on the data.
  const bool explained = !best.out_of_time && diagnose(full.problem(), result);
  if (best.found()) result.landscape = survey_landscape(reduced, best.genes, result);
  if (result.converged) explore_ranges(reduced, spec, result);
  check_solves(full.problem(), result, result);
  if (result.converged && job.out_of_time()) warn_of_unfinished_checks(result);

  result.add_work(full);
  result.conclude(analysis, full);
  if (explained && result.converged) withdraw_mix_ups(result.warnings);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
