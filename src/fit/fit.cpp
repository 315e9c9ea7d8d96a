#include "src/fit/fit.hpp"

#include <algorithm>

#include "src/errors.hpp"
#include "src/fit/polish.hpp"
#include "src/fit/scout.hpp"
#include "src/fit/support_fit.hpp"
#include "src/fit/uncertainty.hpp"

namespace voxfit {
namespace {

using Effort = Enrichment::Effort;

// What a move must gain in chi2 to be worth a rough solve, an exact one, and anything at all.
constexpr double rough_gain = 10;
constexpr double exact_gain = 0.01;
constexpr double least_gain = 1e-3;

/// Evolution and the polish on the reduced model, with their log.
class Search {
 public:
  Search(const Model& model, kernels::Device& device, Surrogate& surrogate, Result& log)
      : spec_(model.spec.search),
        surrogate_(&surrogate),
        log_(&log),
        population_(device, model.parameters.size(),
                    {.size = spec_.population, .seed = spec_.seed}) {}

  /// The best that the present reduced model offers; `incumbent` where nothing beats it.
  Genes improve(const Genes& incumbent, Index full_solves) {
    // With a polish to finish the job, a fresh population is an independent look for other basins.
    if (spec_.polish && !log_->rounds.empty()) population_.scatter();
    Index evaluations = population_.evaluations() + spec_.population;
    for (const double best : population_.evolve(surrogate_->objective(), spec_.generations)) {
      evaluations += spec_.population;
      log_->generations.push_back({log_->rounds.size() + 1, evaluations, full_solves, best});
    }
    const std::vector<double> fittest = population_.best().genes;
    const Genes evolved = finish(Genes::Map(fittest.data(), std::ssize(fittest)));
    const Genes kept = finish(incumbent);
    Genes best = settle(
        surrogate_->deviance(evolved) < surrogate_->deviance(kept) - least_gain ? evolved : kept);
    log_->rounds.push_back({best, surrogate_->deviance(best)});
    return best;
  }

  void record() const {
    log_->evaluations = population_.evaluations();
    log_->population = population_.download();
  }

 private:
  Genes finish(const Genes& genes) const {
    return spec_.polish ? polish(surrogate_->least_squares(), genes) : genes;
  }

  /// The weights follow the residuals, and the optimum follows the weights.
  Genes settle(Genes genes) {
    for (int step = 0; step < 50; ++step) {
      surrogate_->reweigh(genes);
      const double before = surrogate_->deviance(genes);
      genes = finish(genes);
      if (before - surrogate_->deviance(genes) < least_gain) break;
    }
    return genes;
  }

  SearchSpec spec_;
  Surrogate* surrogate_;
  Result* log_;
  ea::Population population_;
};

struct Outcome {
  Trial trial;
  bool settled;
};

/// Alternates searches on the reduced model with full solves at their best, until it stays put.
/// `near` is where the optimum is already known to be.
Outcome find_optimum(const Model& model, FullModel& full, Surrogate& surrogate, Search& search,
                     const std::optional<Genes>& near = {}) {
  const Index gene_count = model.parameters.size();
  Enrichment enrichment(model, full, surrogate);
  Trial trial = near ? enrichment.solve_at(*near, Effort::exact)
                     : enrichment.solve_at(Genes::Constant(gene_count, 0.5), Effort::rough);
  if (near) trial.converged &= enrichment.add_sensitivities(*near);
  bool scouted = near.has_value();
  for (Index round = 0; round < 50 + 10 * gene_count && trial.converged; ++round) {
    const Genes best = search.improve(trial.genes, full.solves());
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
                    SupportFit& supports, Outcome& outcome) {
  for (int pass = 0; pass < 12 && outcome.settled; ++pass) {
    // The first modes are found at materials that a poor boundary has biased.
    if (pass < 2) supports.explore(outcome.trial.genes);
    const auto genes = supports.move_boundaries(outcome.trial.genes, model);
    if (!genes) return;
    surrogate.restart();
    outcome = find_optimum(model, full, surrogate, search, genes);
  }
  outcome.settled = false;
}

}  // namespace

void require_fittable(const Model& model) {
  const std::string file = model.spec.file.string();
  if (model.parameters.size() == 0) {
    throw InputError("{}: nothing to fit: give an E or a nu as {{ min = ..., max = ... }}", file);
  }
  const auto unmeasured = [](const Load& load) { return load.comparison.empty(); };
  if (std::all_of(model.loads.begin(), model.loads.end(), unmeasured)) {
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

Result fit(const Model& given, kernels::Device& device, const Progress& progress) {
  require_fittable(given);
  Stopwatch watch;
  std::optional<Model> movable;
  if (std::ranges::any_of(given.loads, [](const Load& load) { return !load.supports.empty(); }))
    movable = given;
  const Model& model = movable ? *movable : given;
  Result result;
  result.command = "fit";
  FullModel full(model, device, progress);
  Surrogate surrogate(model, device);
  Search search(model, device, surrogate, result);
  result.seconds.setup = watch.lap();

  Outcome outcome = find_optimum(model, full, surrogate, search);
  SupportFit supports(model, full, surrogate);
  if (movable) fit_boundaries(*movable, full, surrogate, search, supports, outcome);
  Trial& trial = outcome.trial;
  const Eigen::MatrixXd leak = supports.leak(trial.genes);
  trial.converged &= supports.converged();
  search.record();
  result.converged = outcome.settled && trial.converged;
  if (!result.converged) {
    result.warnings.push_back(fmt::format(
        "the search did not converge: it stopped after {} rounds{}, and its values are no answer",
        result.rounds.size(), trial.converged ? "" : " at a solve that failed"));
  }
  result.materials = model.parameters.materials(trial.genes);
  full.complete(std::move(trial.loads), result);
  judge_misfit(model, result);
  estimate_parameters(
      model, trial.genes, [&](const Genes& genes) { return supports.evidence(genes); }, leak,
      result);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
