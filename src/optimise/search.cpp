#include "src/optimise/search.hpp"

#include <fmt/format.h>

#include "src/optimise/polish.hpp"

namespace voxfit {
namespace {

/// What a move must gain in chi2 to count at all.
constexpr double least_gain = 1e-3;
/// Generations of full solves, between which their start and their weights are renewed.
constexpr Index full_round = 10;

}  // namespace

ea::Options population_options(const SearchSpec& spec, Index objectives) {
  return {.size = spec.population,
          .seed = spec.seed,
          .algorithm = spec.algorithm,
          .objectives = spec.algorithm == ea::Algorithm::nsga2 ? std::max<Index>(objectives, 1) : 1,
          // The polish needs no more than the right basin.
          .tolerance = spec.polish ? 1 : 0.01};
}

std::vector<double> evolve_on(const Surrogate& surrogate, ea::Population& population,
                              Index generations, const Job& job) {
  std::vector<double> log;
  std::vector<double> saved;
  const auto work = [&] {
    log = population.evolve(surrogate.objective(), generations, [&](Index generation) {
      job.progress(fmt::format("generation {} on the reduced model", generation));
      return !job.out_of_time();
    });
    if (job.journal != nullptr) saved = population.save();
  };
  if (!job.once(checksum(surrogate.state(), population.evaluations()), work, log, saved))
    population.restore(saved);
  return log;
}

Search::Search(Surrogate& surrogate, const SearchSpec& spec, kernels::Device& device,
               const Job& job)
    : spec_(spec),
      surrogate_(&surrogate),
      job_(&job),
      population_(device, surrogate.gene_count(),
                  population_options(spec, surrogate.objective_count())) {}

Genes Search::improve(const Genes& incumbent) {
  Genes best = polished(incumbent);
  // Among many genes, a population hardly ever beats a polish that has already found a basin.
  const bool polish_suffices =
      spec_.polish && surrogate_->has_many_genes() && log_.rounds.size() > 1;
  if (!spec_.in_full && !polish_suffices) {
    // The polish finds the bottom of the known basin, so each round can start from a fresh
    // population, which may find another.
    if (spec_.polish && !log_.rounds.empty()) population_.scatter();
    Index evaluations = population_.evaluations() + spec_.population;
    for (const double lowest : evolve_on(*surrogate_, population_, spec_.generations, *job_)) {
      evaluations += spec_.population;
      log_.generations.push_back(
          {log_.rounds.size() + 1, evaluations, surrogate_->full_solves(), lowest});
    }
    const Genes evolved = polished(fittest());
    if (surrogate_->deviance(evolved) < surrogate_->deviance(best) - least_gain) best = evolved;
  }
  best = settle_weights(best);
  close_round(best, surrogate_->deviance(best));
  return best;
}

Genes Search::evolve_in_full(const ea::Objective& objective,
                             const std::function<double(const Genes&)>& renew) {
  Genes best = surrogate_->middle();
  const auto take_best = [&] {
    const double deviance = population_.best().fitness;
    if (!std::isnan(deviance)) best = fittest();
    close_round(best, deviance);
  };

  renew(best);
  const std::vector<double> bests =
      population_.evolve(objective, spec_.generations, [&](Index generation) {
        log_.generations.push_back(
            {log_.rounds.size() + 1, population_.evaluations(), surrogate_->full_solves(), 0});
        // With no individual solved, more generations would only fail in the same way.
        if (job_->out_of_time() || std::isnan(population_.best().fitness)) return false;
        if (generation % full_round != 0 || generation == spec_.generations) return true;
        take_best();
        if (renew(best) > least_gain && !job_->out_of_time()) population_.evaluate(objective);
        return true;
      });
  for (Index g = 0; g < bests.size(); ++g) log_.generations[g].best = bests[g];
  take_best();

  return best;
}

SearchLog Search::log() const { return {log_.generations, log_.rounds, population_.download()}; }

Genes Search::fittest() const {
  const std::vector<double> genes = population_.best().genes;
  return Genes::Map(genes.data(), std::ssize(genes));
}

Genes Search::polished(const Genes& genes) const {
  return spec_.polish ? polish(*surrogate_, genes) : genes;
}

/// Reweighs and polishes in turn until neither gains, since robust weights depend on the residuals
/// and the optimum on the weights.
Genes Search::settle_weights(Genes genes) {
  for (int step = 0; step < 50 && !job_->interrupted(); ++step) {
    surrogate_->reweigh(genes);
    const double before = surrogate_->deviance(genes);
    genes = polished(genes);
    if (before - surrogate_->deviance(genes) < least_gain) break;
  }
  return genes;
}

void Search::close_round(const Genes& best, double deviance) {
  log_.rounds.push_back({best, deviance});
  job_->checkpoint(log_);
}

}  // namespace voxfit
