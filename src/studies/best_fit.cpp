#include "src/studies/best_fit.hpp"

#include "src/diagnostics/convergence_checks.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {
namespace {

/// The first modes are chosen at materials that a poor boundary has biased. Where they move a
/// parameter by more than this many large changes, a second pass adds more.
constexpr double far_move = 0.25;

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

BestFit optimise(ReducedProblem& reduced, Search& search, const std::optional<Genes>& near,
                 Effort effort = Effort::exact) {
  BasisEnrichment enrichment(reduced);
  return {find_optimum(search, enrichment, near, effort), enrichment.take_incumbent()};
}

/// Finds the optimum roughly, gives the measured boundaries their modes there, and goes on.
BestFit optimise_with_modes(ReducedProblem& reduced, SupportFit& supports, Search& search,
                            const std::optional<Genes>& near) {
  BestFit rough = optimise(reduced, search, near, supports.effort());
  if (!rough.found()) return rough;
  Genes genes = supports.add_modes(rough.genes);
  if ((genes - rough.genes).cwiseProduct(reduced.spans()).lpNorm<Eigen::Infinity>() > far_move)
    genes = supports.add_modes(optimise(reduced, search, genes, supports.effort()).genes);
  return optimise(reduced, search, genes);
}

}  // namespace

BestFit find_best_fit(ReducedProblem& reduced, SupportFit& supports, const SearchSpec& spec,
                      Verdict& verdict) {
  const Job& job = reduced.full().job();
  Search search(reduced, spec, reduced.full().device(), job);
  std::optional<Genes> evolved;
  if (spec.in_full) evolved = evolve_in_full(reduced, search, spec.population, verdict);
  BestFit best = supports.empty() ? optimise(reduced, search, evolved)
                                  : optimise_with_modes(reduced, supports, search, evolved);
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
