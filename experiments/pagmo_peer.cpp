// voxfit's searches beside pagmo's: NSGA-II on the ZDT problems, and a fit on equal evaluations.
#include <fmt/format.h>

#include <pagmo/algorithms/de.hpp>
#include <pagmo/algorithms/nsga2.hpp>
#include <pagmo/population.hpp>
#include <pagmo/problem.hpp>
#include <pagmo/problems/zdt.hpp>
#include <pagmo/utils/hypervolume.hpp>

#include "experiments/program.hpp"
#include "src/app/devices.hpp"
#include "src/examples/examples.hpp"
#include "src/examples/specimens.hpp"
#include "src/studies/fit.hpp"
#include "src/studies/solve.hpp"

namespace voxfit::experiments {
namespace {

using Points = std::vector<pagmo::vector_double>;

double hypervolume(Points points) {
  constexpr double corner = 1.1;
  std::erase_if(points, [](const auto& point) { return std::max(point[0], point[1]) >= corner; });
  return points.empty() ? 0 : pagmo::hypervolume(points).compute({corner, corner});
}

bool compare_fronts(unsigned runs) {
  constexpr Index genes = 30;
  constexpr Index size = 100;
  constexpr unsigned generations = 250;
  const auto cpu = kernels::open_cpu(1);
  fmt::print(
      "NSGA-II, {} genes, {} parents, {} generations: mean hypervolume below (1.1, 1.1) of {} "
      "runs\n{:<8} {:>8} {:>8} {:>7}\n",
      genes, size, generations, runs, "problem", "voxfit", "pagmo", "ratio");
  bool as_good = true;
  for (const unsigned number : {1, 2, 3}) {
    const pagmo::zdt problem(number, genes);
    const auto objective =
        ea::batch_on_host(*cpu, [&](const std::vector<double>& all, const ea::Batch& /*batch*/) {
          std::vector<double> fitness;
          for (auto own = all.begin(); own != all.end(); own += genes) {
            for (const double value : problem.fitness({own, own + genes})) fitness.push_back(value);
          }
          return fitness;
        });
    double ours = 0;
    double theirs = 0;
    for (unsigned seed = 0; seed < runs; ++seed) {
      ea::Population population(
          *cpu, genes,
          {.size = size, .seed = seed, .algorithm = ea::Algorithm::nsga2, .objectives = 2});
      population.evolve(objective, generations);
      Points points;
      for (const ea::Individual& individual : population.download())
        points.push_back(individual.objectives);
      ours += hypervolume(points) / runs;
      const pagmo::nsga2 peer(generations, 0.95, 10, 0.01, 50, seed);
      theirs += hypervolume(peer.evolve(pagmo::population(problem, size, seed)).get_f()) / runs;
    }
    fmt::print("ZDT{:<5} {:>8.4f} {:>8.4f} {:>7.4f}\n", number, ours, theirs, ours / theirs);
    as_good &= ours > 0.99 * theirs;
  }
  return as_good;
}

/// As a script would call voxfit's solver, but with the mesh and the hierarchy kept.
struct FullSolves {
  const Analysis* analysis = nullptr;
  FullProblem* full = nullptr;

  pagmo::vector_double fitness(const pagmo::vector_double& genes) const {
    double chi2 = 0;
    for (Index l = 0; l < analysis->problem.experiments.size(); ++l) {
      full->prepare(
          l, analysis->problem.parameters.materials(Genes::Map(genes.data(), std::ssize(genes))));
      fem::DoubleVector u = full->zero_vector();
      chi2 += full->solve(u, full->accuracy()).misfit.chi2;
    }
    return {chi2};
  }

  std::pair<pagmo::vector_double, pagmo::vector_double> get_bounds() const {
    return {pagmo::vector_double(analysis->problem.parameters.size(), 0),
            pagmo::vector_double(analysis->problem.parameters.size(), 1)};
  }
};

Analysis small_bone() {
  Example example = find_example("trabecular");
  example.specimen = [] { return trabecular_bone(32); };
  const VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu());
  Analysis analysis = set_up(experiment.spec, experiment.inputs);
  analysis.spec.search.population = 64;
  analysis.spec.search.generations = 8;
  return analysis;
}

/// Full evaluation may take as many as the reduced fit used, and differential evolution gets as
/// many as that took to converge.
bool compare_fits(Analysis analysis, kernels::Device& device) {
  fmt::print(
      "A fit of {} parameters and {} elements on {} ({})\n{:<26} {:>11} {:>11} {:>9} {:>7} "
      "{:>10}\n",
      analysis.problem.parameters.size(), analysis.problem.mesh().element_count(), device.name(),
      device.description(), "", "evaluations", "full solves", "seconds", "ratio", "chi2");
  Stopwatch watch;
  const FitResult reduced = fit(analysis, device);
  const double seconds = watch.lap();
  const auto row = [&](const char* name, Index evaluations, Index solves, double own_seconds,
                       double chi2) {
    fmt::print("{:<26} {:>11} {:>11} {:>9.2f} {:>7.0f} {:>10.2f}\n", name, evaluations, solves,
               own_seconds, own_seconds / seconds, chi2);
    std::fflush(stdout);
  };
  const double best = total_misfit(analysis.problem.experiments, reduced).chi2;
  row("reduced", reduced.evaluations, reduced.full_solves, seconds, best);

  SearchSpec& search = analysis.spec.search;
  search.in_full = true;
  search.generations = reduced.evaluations / search.population - 1;
  const FitResult in_full = fit(analysis, device);
  row("evaluation = \"full\"", in_full.evaluations, in_full.full_solves, watch.lap(),
      total_misfit(analysis.problem.experiments, in_full).chi2);

  FullProblem full(analysis.problem, device);
  const pagmo::de peer(static_cast<unsigned>(in_full.evaluations / search.population - 1), 0.8, 0.9,
                       2, 0, 0, 0);
  const pagmo::population last =
      peer.evolve(pagmo::population(FullSolves{&analysis, &full}, search.population, 0));
  row("pagmo's DE on our solver", last.get_problem().get_fevals(), full.solves(), watch.lap(),
      last.champion_f()[0]);
  return reduced.converged &&
         best < std::min(total_misfit(analysis.problem.experiments, in_full).chi2,
                         last.champion_f()[0]) +
                    0.5;
}

bool run(int argc, char** argv) {
  CLI::App app("voxfit's searches beside pagmo's.");
  app.require_subcommand(1);
  unsigned runs = 10;
  CLI::App* fronts = app.add_subcommand("fronts", "NSGA-II on ZDT1 to ZDT3");
  fronts->add_option("--runs", runs)->check(CLI::PositiveNumber);
  Path file;
  std::string choice = "auto";
  CLI::App* fits =
      app.add_subcommand("fits", "The reduced fit, full evaluation, and differential evolution");
  fits->add_option("CASE", file, "A small generated bone by default");
  fits->add_option("--device", choice);
  if (!parse(app, argc, argv)) return true;
  if (*fronts) return compare_fronts(runs);
  Warnings warnings;
  return compare_fits(file.empty() ? small_bone() : read_analysis(read_case(file)),
                      *open_device(choice, 0, 0, warnings));
}

}  // namespace
}  // namespace voxfit::experiments

int main(int argc, char** argv) {
  return voxfit::experiments::exit_status(voxfit::experiments::run, argc, argv);
}
