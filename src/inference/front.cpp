#include "src/inference/front.hpp"

#include <fmt/format.h>

#include "src/diagnostics/experiment_checks.hpp"
#include "src/optimise/search.hpp"
#include "src/problem/full_batch.hpp"

namespace voxfit {
namespace {

/// No polish finishes a front, so it gets at least these where they are cheap.
constexpr Index least_reduced_generations = 1000;
constexpr int most_fronts = 8;

/// Without the sets that buy a gain within rounding in one load with a real loss in another, as
/// where a load leaves the scale of the moduli open.
std::vector<ea::Individual> front_of(ea::Population& population) {
  const std::vector<ea::Individual> exact = ea::pareto_front(population.download());
  const auto as_good = [](double other, double own) { return other <= own + 0.01; };
  std::vector<ea::Individual> front;
  for (const ea::Individual& own : exact) {
    const auto beats = [&](const ea::Individual& other) {
      return other.fitness < own.fitness - 1 &&
             std::ranges::equal(other.objectives, own.objectives, as_good);
    };
    if (std::ranges::none_of(exact, beats)) front.push_back(own);
  }
  return front;
}

/// Evolves on the reduced model, until full solves along the front agree with it.
void evolve_confirmed(ea::Population& population, const Surrogate& surrogate, Coverage& coverage,
                      kernels::Device& device, const Job& job, Result& result) {
  const Model& model = surrogate.model();
  for (int round = 0; round < most_fronts && coverage.converged(); ++round) {
    evolve_on(surrogate, population,
              std::max(model.spec.search.generations, least_reduced_generations), device, job);
    result.front = front_of(population);
    const auto genes =
        Eigen::MatrixXd::NullaryExpr(model.parameters.size(), result.front.size(),
                                     [&](Index j, Index i) { return result.front[i].genes[j]; });
    const auto [least, most] = std::ranges::minmax(result.front, {}, &ea::Individual::fitness);
    const double tolerance = std::max(3 * chi2_tolerance, 1e-3 * (most.fitness - least.fitness));
    if (coverage.cover_points(genes, tolerance).misfit <= tolerance && coverage.converged() &&
        !job.out_of_time())
      return;
  }
  result.fail(
      "the Pareto front did not converge: full solves along it failed, or differ from the reduced "
      "model");
}

}  // namespace

void trace_front(const Genes& optimum, FullModel& full, Surrogate& surrogate, Coverage& coverage,
                 kernels::Device& device, const Job& job, Result& result) {
  const Model& model = surrogate.model();
  surrogate.fix_noise(optimum);
  ea::Options options = population_options(model);
  const std::vector<double> genes(optimum.begin(), optimum.end());
  if (options.objectives == 1) {
    const double chi2 = surrogate.deviance(result.loads);
    result.front = {{genes, {}, chi2, {chi2}}};
    result.warnings.emplace_back(
        "only one load has measurements, so the Pareto front is the optimum alone");
    return;
  }

  doubt_weighted_chi2(model, "the Pareto front", result.warnings);
  options.tolerance = 0.01;
  ea::Population population(device, genes.size(), options);
  population.adopt(0, genes);
  for (Index i = 1; i < options.size; ++i) population.adopt(i, result.population[i].genes);
  if (model.spec.search.in_full) {
    FullBatch batch(surrogate, full, device, job, options.size);
    batch.start_near(result.loads);
    population.evolve(batch.objective(), model.spec.search.generations,
                      [&](Index) { return !job.out_of_time(); });
    result.front = front_of(population);
    batch.judge(result);
    if (job.out_of_time()) result.fail("the Pareto front did not converge");
  } else {
    evolve_confirmed(population, surrogate, coverage, device, job, result);
  }
  result.evaluations += population.evaluations();
}

}  // namespace voxfit
