#include "src/optimise/search.hpp"

#include <fmt/format.h>

#include "src/problem/full_batch.hpp"
#include "src/problem/reduced_batch.hpp"

namespace voxfit {
namespace {

/// What a move must gain in chi2 to count at all.
constexpr double least_gain = 1e-3;
/// Generations of full solves, between which their start and their weights are renewed.
constexpr Index full_round = 10;

}  // namespace

ea::Options population_options(const Model& model) {
  const SearchSpec& spec = model.spec.search;
  const Index measured =
      std::ranges::count_if(model.loads, [](const Load& load) { return !load.comparison.empty(); });
  return {.size = spec.population,
          .seed = spec.seed,
          .algorithm = spec.algorithm,
          .objectives = spec.algorithm == ea::Algorithm::nsga2 ? std::max<Index>(measured, 1) : 1,
          // The polish needs no more than the right basin.
          .tolerance = spec.polish ? 1 : 0.01};
}

std::vector<double> evolve_on(const Surrogate& surrogate, ea::Population& population,
                              Index generations, kernels::Device& device, const Job& job) {
  std::vector<double> log;
  std::vector<double> saved;
  const auto work = [&] {
    log = population.evolve(
        reduced_objective(surrogate, device, job), generations, [&](Index generation) {
          job.progress(fmt::format("generation {} on the reduced model", generation));
          return !job.out_of_time();
        });
    if (job.journal != nullptr) saved = population.save();
  };
  if (!job.once(checksum(surrogate.state(), population.evaluations()), work, log, saved))
    population.restore(saved);
  return log;
}

Search::Search(Surrogate& surrogate, FullModel& full, kernels::Device& device, const Job& job,
               Result& log)
    : spec_(surrogate.model().spec.search),
      surrogate_(&surrogate),
      full_(&full),
      device_(&device),
      job_(&job),
      log_(&log),
      population_(device, surrogate.model().parameters.size(),
                  population_options(surrogate.model())) {}

Genes Search::improve(const Genes& incumbent) {
  Genes best = finish(incumbent);
  if (!spec_.in_full) {
    // With a polish to finish the job, a fresh population is an independent look for other basins.
    if (spec_.polish && !log_->rounds.empty()) population_.scatter();
    Index evaluations = population_.evaluations() + spec_.population;
    for (const double lowest :
         evolve_on(*surrogate_, population_, spec_.generations, *device_, *job_)) {
      evaluations += spec_.population;
      log_->generations.push_back({log_->rounds.size() + 1, evaluations, full_->solves(), lowest});
    }
    const Genes evolved = finish(fittest());
    if (surrogate_->deviance(evolved) < surrogate_->deviance(best) - least_gain) best = evolved;
  }
  best = settle(best);
  close_round(best, surrogate_->deviance(best));
  return best;
}

Genes Search::evolve_in_full() {
  const Model& model = surrogate_->model();
  FullBatch batch(*surrogate_, *full_, *device_, *job_, spec_.population);
  const ea::Objective objective = batch.objective();
  Genes best = model.parameters.middle();
  // Returns whether the weights have changed the deviance.
  const auto renew = [&] {
    surrogate_->restart();
    const Trial trial =
        Enrichment(model, *full_, *surrogate_).solve_at(best, Enrichment::Effort::checking);
    batch.start_near(trial.loads);
    const double before = surrogate_->deviance(trial.loads);
    surrogate_->reweigh(best);
    return std::abs(surrogate_->deviance(trial.loads) - before) > least_gain;
  };
  const auto take_best = [&] {
    const double deviance = population_.best().fitness;
    if (!std::isnan(deviance)) best = fittest();
    close_round(best, deviance);
  };

  renew();
  const std::vector<double> bests =
      population_.evolve(objective, spec_.generations, [&](Index generation) {
        log_->generations.push_back(
            {log_->rounds.size() + 1, population_.evaluations(), full_->solves(), 0});
        // With no individual solved, more generations would only fail in the same way.
        if (job_->out_of_time() || std::isnan(population_.best().fitness)) return false;
        if (generation % full_round != 0 || generation == spec_.generations) return true;
        take_best();
        if (renew() && !job_->out_of_time()) population_.evaluate(objective);
        return true;
      });
  for (Index g = 0; g < bests.size(); ++g) log_->generations[g].best = bests[g];
  take_best();
  batch.judge(*log_);
  surrogate_->restart();
  return best;
}

void Search::record() const {
  log_->evaluations = population_.evaluations();
  log_->population = population_.download();
}

Genes Search::fittest() const {
  const std::vector<double> genes = population_.best().genes;
  return Genes::Map(genes.data(), std::ssize(genes));
}

Genes Search::finish(const Genes& genes) const {
  return spec_.polish ? polish(surrogate_->least_squares(), genes) : genes;
}

/// The weights follow the residuals, and the optimum follows the weights.
Genes Search::settle(Genes genes) {
  for (int step = 0; step < 50; ++step) {
    surrogate_->reweigh(genes);
    const double before = surrogate_->deviance(genes);
    genes = finish(genes);
    if (before - surrogate_->deviance(genes) < least_gain) break;
  }
  return genes;
}

void Search::close_round(const Genes& best, double deviance) {
  log_->rounds.push_back({best, deviance});
  job_->checkpoint(*log_);
}

}  // namespace voxfit
