#include "src/studies/front.hpp"

#include "src/diagnostics/convergence_checks.hpp"
#include "src/diagnostics/misfit_checks.hpp"
#include "src/optimise/search.hpp"

namespace voxfit {
namespace {

/// A front has no polish, so on the reduced problem, where generations are cheap, it gets at least
/// this many.
constexpr Index least_reduced_generations = 1000;
constexpr int most_fronts = 8;

/// The population's Pareto front, less the sets that are only on it by rounding: those that another
/// set beats by over 1 in total, and matches to 0.01 in every load. A load that leaves the scale of
/// the moduli open makes many such.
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

/// The search keeps the optimum's rigid rotation, and fits only a small one beside it. Far from the
/// optimum that changes chi2, so each set gets its own, as in a solve.
void refit_rotations(const ReducedProblem& reduced, std::vector<ea::Individual>& front) {
  for (ea::Individual& own : front) {
    if (reduced.job().interrupted()) break;
    const Genes genes = Genes::Map(own.genes.data(), std::ssize(own.genes));
    for (Index k = 0; k < reduced.loads().size(); ++k) {
      const Index l = reduced.loads()[k];
      const Whitening& kept = reduced.whitening(l);
      const Eigen::VectorXd samples = reduced.samples(l, genes);
      const Whitening turned =
          reduced.problem().experiments[l].observation->whitening_at(samples, kept);
      // Robust weights stay those of the optimum.
      if (turned.weights != kept.weights) continue;
      const double change = turned.deviance(samples) - kept.deviance(samples);
      own.objectives[k] += change;
      own.fitness += change;
    }
  }
  front = ea::pareto_front(std::move(front));
}

/// Evolves on the reduced model, until full solves along the front agree with it.
void evolve_confirmed(ea::Population& population, Training& training, Index generations,
                      FitResult& result) {
  const ReducedProblem& reduced = training.reduced();
  const Job& job = reduced.full().job();
  for (int round = 0; round < most_fronts && training.converged(); ++round) {
    evolve_on(reduced, population, std::max(generations, least_reduced_generations), job);
    result.front = front_of(population);
    const auto genes =
        Eigen::MatrixXd::NullaryExpr(reduced.gene_count(), result.front.size(),
                                     [&](Index j, Index i) { return result.front[i].genes[j]; });
    const auto [least, most] = std::ranges::minmax(result.front, {}, &ea::Individual::fitness);
    const double tolerance = std::max(3 * chi2_tolerance, 1e-3 * (most.fitness - least.fitness));
    if (training.cover_points(genes, tolerance).misfit <= tolerance && training.converged() &&
        !job.out_of_time())
      return;
  }
  result.fail(
      code::front_not_converged,
      "the Pareto front did not converge: full solves along it failed, or differ from the reduced "
      "model");
}

}  // namespace

void trace_front(Training& training, const SearchSpec& spec, FitResult& result) {
  ReducedProblem& reduced = training.reduced();
  const Job& job = reduced.full().job();
  const Genes& optimum = result.optimum;
  reduced.fix_noise(optimum);
  ea::Options options = population_options(spec, reduced.objective_count());
  const std::vector<double> genes(optimum.begin(), optimum.end());
  if (options.objectives == 1) {
    const double chi2 = reduced.deviance(result.loads);
    result.front = {{genes, {}, chi2, {chi2}}};
    warn(result.warnings, code::single_point_front,
         "only one load has measurements, so the Pareto front is the optimum alone");
    return;
  }

  warn_of_weighted_chi2(reduced.problem().experiments, "the Pareto front", result.warnings);
  options.tolerance = 0.01;
  ea::Population population(reduced.full().device(), genes.size(), options);
  population.adopt(0, genes);
  for (Index i = 1; i < options.size; ++i) population.adopt(i, result.search.population[i].genes);
  if (spec.in_full) {
    FullBatch batch(reduced, options.size);
    batch.start_near(result.loads);
    population.evolve(batch.objective(), spec.generations,
                      [&](Index) { return !job.out_of_time(); });
    result.front = front_of(population);
    check_batch(batch, result);
    if (job.out_of_time())
      result.fail(code::front_not_converged, "the Pareto front did not converge");
  } else {
    evolve_confirmed(population, training, spec.generations, result);
    refit_rotations(reduced, result.front);
  }
  result.evaluations += population.evaluations();
}

}  // namespace voxfit
