#include "src/studies/solve.hpp"

#include <deque>

#include "src/diagnostics/convergence_checks.hpp"
#include "src/job/scheduler.hpp"

namespace voxfit {

SolveResult solve(const Analysis& analysis, const std::vector<Material>& materials,
                  kernels::Device& device, const Job& job, const StepObserver& observe) {
  Stopwatch watch;
  const std::vector<Experiment>& experiments = analysis.problem.experiments;
  SolveResult result;
  result.materials = materials;
  result.loads.resize(experiments.size());
  std::deque<FullProblem> solvers;
  for (kernels::Device* own : job.devices_with(device))
    solvers.emplace_back(analysis.problem, *own, job);
  result.seconds.setup = watch.lap();

  Scheduler(std::vector<Index>(solvers.size(), 1), 1, job.now)
      .deal(experiments.size(), [&](Index own, Index load, Index /*one*/) {
        if (!experiments[load].spec.time)
          result.loads[load] = solvers[own].post_process(load, materials);
      });
  for (Index load = 0; load < experiments.size(); ++load) {
    if (experiments[load].spec.time)
      result.loads[load] = solvers[0].integrate_in_time(load, materials, observe);
  }
  check_solves(analysis.problem, result, result);
  for (const FullProblem& solver : solvers) result.add_work(solver);
  result.conclude(analysis, solvers[0]);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
