#include "src/studies/best_fit.hpp"

#include "src/diagnostics/convergence_checks.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {
namespace {

constexpr int most_boundary_moves = 12;
/// The first modes are found at materials that a poor boundary has biased, so a second pass adds
/// more.
constexpr int passes_that_add_modes = 2;

/// The batch starts from a full solve at the best so far, which also renews the weights.
Genes evolve_in_full(ReducedProblem& reduced, Search& search, Index population, Verdict& verdict) {
  FullBatch batch(reduced, population);
  Genes best = search.evolve_in_full(batch.objective(), [&](const Genes& genes) {
    reduced.restart();
    const SolvedTrial trial = BasisEnrichment(reduced).solve(genes, Effort::checking);
    batch.start_near(trial.loads);
    const double before = reduced.deviance(trial.loads);
    reduced.reweigh(genes);
    return std::abs(reduced.deviance(trial.loads) - before);
  });
  check_batch(batch, verdict);
  reduced.restart();
  return best;
}

BestFit optimise(ReducedProblem& reduced, Search& search, const std::optional<Genes>& near) {
  BasisEnrichment enrichment(reduced);
  return {find_optimum(search, enrichment, near), enrichment.take_incumbent()};
}

/// Moves the measured boundaries and refits, until they stay put too.
void fit_boundaries(ReducedProblem& reduced, SupportFit& supports, Search& search, BestFit& best) {
  for (int pass = 0; pass < most_boundary_moves && best.settled; ++pass) {
    if (pass < passes_that_add_modes) supports.add_modes(best.genes);
    const auto genes = supports.move_boundaries(best.genes);
    if (!genes) return;
    reduced.restart();
    best = optimise(reduced, search, genes);
  }
  best.settled = false;
}

}  // namespace

BestFit find_best_fit(ReducedProblem& reduced, SupportFit& supports, const SearchSpec& spec,
                      Verdict& verdict) {
  const Job& job = reduced.full().job();
  Search search(reduced, spec, reduced.full().device(), job);
  std::optional<Genes> evolved;
  if (spec.in_full) evolved = evolve_in_full(reduced, search, spec.population, verdict);
  BestFit best = optimise(reduced, search, evolved);
  if (!supports.empty()) fit_boundaries(reduced, supports, search, best);
  best.boundary_covariance = supports.boundary_covariance(best.genes);
  best.solved &= supports.converged();
  best.log = search.log();
  best.evaluations = search.evaluations();
  if (!best.found()) {
    best.out_of_time = job.out_of_time();
    warn_of_unfinished_search(best, best.log.rounds.size(), best.out_of_time, verdict);
  } else if (!spec.polish) {
    check_unpolished(reduced, best.genes, verdict);
  }
  return best;
}

}  // namespace voxfit
