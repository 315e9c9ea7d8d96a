#include "src/studies/fit.hpp"

#include <algorithm>

#include "src/base/errors.hpp"
#include "src/inference/covariance.hpp"
#include "src/inference/front.hpp"
#include "src/inference/landscape.hpp"
#include "src/inference/posterior.hpp"
#include "src/inference/rivals.hpp"
#include "src/optimise/basins.hpp"
#include "src/optimise/search.hpp"
#include "src/problem/support_fit.hpp"

namespace voxfit {
namespace {

using Effort = Enrichment::Effort;

// What a move must gain in chi2 to be worth a rough solve, and an exact one.
constexpr double rough_gain = 10;
constexpr double exact_gain = 0.01;

struct Optimum {
  Trial trial;
  bool settled;
};

/// Alternates searches on the reduced model with full solves at their best, until it stays put.
/// `near` is where the optimum is already known to be.
Optimum find_optimum(const Model& model, FullModel& full, Surrogate& surrogate, Search& search,
                     const std::optional<Genes>& near = {}) {
  const Index gene_count = model.parameters.size();
  Enrichment enrichment(model, full, surrogate);
  Trial trial = near ? enrichment.solve_at(*near, Effort::exact)
                     : enrichment.solve_at(model.parameters.middle(), Effort::rough);
  if (near) trial.converged &= enrichment.add_sensitivities(*near);
  bool scouted = near.has_value();
  for (Index round = 0; round < 50 + 10 * gene_count && trial.converged; ++round) {
    const Genes best = search.improve(trial.genes);
    const double reduced = surrogate.deviance(trial.genes);
    const double gain = reduced - surrogate.deviance(best);
    const bool confirmed =
        trial.exact && std::abs(reduced - surrogate.deviance(trial.loads)) < chi2_tolerance;

    if (gain > rough_gain) {
      trial = enrichment.solve_at(best, Effort::rough);
    } else if (!scouted) {
      scout(surrogate, enrichment, trial);
      scouted = true;
    } else if (!enrichment.has_sensitivities(best)) {
      if (gain > exact_gain) trial = enrichment.solve_at(best, Effort::rough);
      trial.converged &= enrichment.add_sensitivities(gain > exact_gain ? trial.genes : best);
    } else if (gain > exact_gain || !confirmed || !enrichment.has_sensitivities(trial.genes)) {
      trial = enrichment.solve_at(best, Effort::exact);
    } else {
      return {std::move(trial), true};
    }
  }
  return {std::move(trial), false};
}

/// Moves the measured boundaries and refits, until they stay put too.
void fit_boundaries(Model& model, FullModel& full, Surrogate& surrogate, Search& search,
                    SupportFit& supports, Optimum& optimum) {
  for (int pass = 0; pass < 12 && optimum.settled; ++pass) {
    // The first modes are found at materials that a poor boundary has biased.
    if (pass < 2) supports.explore(optimum.trial.genes);
    const auto genes = supports.move_boundaries(optimum.trial.genes, model);
    if (!genes) return;
    surrogate.restart();
    optimum = find_optimum(model, full, surrogate, search, genes);
  }
  optimum.settled = false;
}

/// Evolution alone can stall on the floor of a narrow valley, and take that for the optimum.
void judge_unpolished(const Surrogate& surrogate, const Genes& genes, Result& result) {
  const double left =
      surrogate.deviance(genes) - surrogate.deviance(polish(surrogate.least_squares(), genes));
  if (left < 1) return;
  result.fail(
      fmt::format("the search did not converge: it ended {:.3g} above the optimum in chi2. Allow "
                  "more generations, or the polish",
                  left));
}

/// The posterior and the Pareto front, which need a reduced model that is right beyond the optimum.
void look_around(const Genes& optimum, FullModel& full, Surrogate& surrogate,
                 kernels::Device& device, const Job& job, Result& result) {
  const SearchSpec& spec = surrogate.model().spec.search;
  const bool pareto = spec.algorithm == ea::Algorithm::nsga2;
  if (spec.samples == 0 && !pareto) return;
  Coverage coverage(full, surrogate, device, [&] { job.checkpoint(result); });
  // Roughly, so that no other basin stays out of sight.
  coverage.cover_ranges(0.02);
  if (spec.samples > 0) sample_posterior(optimum, surrogate, coverage, device, job, result);
  if (pareto) trace_front(optimum, full, surrogate, coverage, device, job, result);
}

}  // namespace

void require_fittable(const Model& model) {
  const std::string file = model.spec.file.string();
  if (model.parameters.size() == 0) {
    throw InputError("{}: nothing to fit: give an E or a nu as {{ min = ..., max = ... }}", file);
  }
  if (!model.has_measurements()) {
    throw InputError("{}: nothing to fit to: no load has a 'measured' table or a 'reaction'", file);
  }
  const MaterialSpec& first = model.spec.materials[0];
  if (model.spec.materials.size() == 1 && !first.law && !first[Constant::poisson].fitted() &&
      !model.has_measured_force()) {
    throw InputError(
        "{}: E cannot be found, since prescribed displacements give the same field for any "
        "modulus; "
        "add a measured 'reaction', or apply a 'force'",
        first.where);
  }
}

Result fit(const Model& given, kernels::Device& device, const Job& job) {
  require_fittable(given);
  Stopwatch watch;
  std::optional<Model> movable;
  if (std::ranges::any_of(given.loads, [](const Load& load) { return !load.supports.empty(); }))
    movable = given;
  const Model& model = movable ? *movable : given;
  Result result;
  result.command = "fit";
  FullModel full(model, device, job);
  Surrogate surrogate(model, device);
  Search search(surrogate, full, device, job, result);
  result.seconds.setup = watch.lap();

  std::optional<Genes> evolved;
  if (model.spec.search.in_full) evolved = search.evolve_in_full();
  Optimum optimum = find_optimum(model, full, surrogate, search, evolved);
  SupportFit supports(model, full, surrogate);
  if (movable) fit_boundaries(*movable, full, surrogate, search, supports, optimum);
  Trial& trial = optimum.trial;
  const Eigen::MatrixXd leak = supports.leak(trial.genes);
  trial.converged &= supports.converged();
  search.record();
  const bool found = optimum.settled && trial.converged;
  const bool cut_short = !found && job.out_of_time();
  if (cut_short) {
    result.fail(
        "the search did not converge in time, and neither its values nor its error bars are final");
  } else if (!found) {
    result.fail(fmt::format(
        "the search did not converge: it stopped after {} rounds{}, and its values are no answer",
        result.rounds.size(), trial.converged ? "" : " at a solve that failed"));
  } else if (!model.spec.search.polish) {
    judge_unpolished(surrogate, trial.genes, result);
  }
  result.materials = model.parameters.materials(trial.genes);
  for (Index l = 0; l < model.loads.size(); ++l)
    result.loads.push_back(full.finish(l, result.materials, std::move(trial.loads[l])));
  const auto evidence_at = [&](const Genes& genes) { return supports.evidence(genes); };
  const auto doubts = estimate_parameters(model, trial.genes, evidence_at, leak, result);
  // They would blame the data for the lack of time.
  if (!cut_short) result.warnings.insert(result.warnings.end(), doubts.begin(), doubts.end());
  if (found) result.landscape = survey_landscape(surrogate, trial.genes, result, device, job);
  if (result.converged && model.parameters.size() > 1 && model.spec.search.samples == 0)
    warn_of_rival(trial.genes, full, surrogate, result);
  if (result.converged) look_around(trial.genes, full, surrogate, device, job, result);
  full.add_work_to(result);
  conclude(model, device, job, result);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
