#include "src/studies/solve.hpp"

#include <deque>

#include "src/diagnostics/convergence_checks.hpp"
#include "src/diagnostics/estimate_checks.hpp"
#include "src/job/scheduler.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {

namespace {

/// Each solve corrects the platens' rough modes by about two digits.
constexpr int most_platen_solves = 12;
/// In chi2: the platens are within a tenth of a standard error of their best.
constexpr double settled_gain = 0.01;

/// Solves a load with its platens where they fit its measurements best.
LoadSolution fit_platens(FullProblem& full, Index load) {
  ReducedProblem reduced(full);
  BasisEnrichment enrichment(reduced);
  LoadSolution solution;
  for (int step = 0; step < most_platen_solves; ++step) {
    SolvedTrial trial = enrichment.solve({}, step == 0 ? Effort::rough : Effort::exact, {load});
    solution = std::move(trial.loads[load]);
    reduced.reweigh({});
    const double own = reduced.response(load, solution.misfit.samples, solution.reactions)(0) +
                       solution.prior_chi2;
    const double gain = own - reduced.response(Genes())(reduced.first_row(load));
    if (!trial.converged || (step > 0 && trial.exact && std::abs(gain) < settled_gain))
      return solution;
  }
  solution.convergence.converged = false;
  return solution;
}

}  // namespace

SolveResult solve(const Analysis& analysis, const std::vector<Material>& materials,
                  kernels::Device& device, const Job& job, const StepObserver& observe) {
  Stopwatch watch;
  const std::vector<Experiment>& experiments = analysis.problem.experiments;
  SolveResult result;
  result.materials = materials;
  result.loads.resize(experiments.size());
  Problem problem = analysis.problem;
  problem.parameters = Parameters(with_materials(analysis.spec, materials).materials);
  std::deque<FullProblem> solvers;
  for (kernels::Device* own : job.devices_with(device)) solvers.emplace_back(problem, *own, job);
  result.seconds.setup = watch.lap();

  Scheduler(std::vector<Index>(solvers.size(), 1), 1, job.now)
      .deal(experiments.size(), [&](Index own, Index load, Index /*one*/) {
        if (experiments[load].spec.time) return;
        const bool moves = experiments[load].platens.shapes().cols() > 0;
        result.loads[load] = solvers[own].post_process(
            load, materials, moves ? fit_platens(solvers[own], load) : LoadSolution{});
      });
  for (Index load = 0; load < experiments.size(); ++load) {
    if (experiments[load].spec.time)
      result.loads[load] = solvers[0].integrate_in_time(load, materials, observe);
  }
  check_laws(*analysis.problem.specimen, materials, result.warnings);
  check_solves(analysis.problem, result, result);
  for (const FullProblem& solver : solvers) result.add_work(solver);
  result.conclude(analysis, solvers[0]);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
