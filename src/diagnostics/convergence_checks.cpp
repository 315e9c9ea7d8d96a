#include "src/diagnostics/convergence_checks.hpp"

#include "src/optimise/polish.hpp"
#include "src/problem/tolerances.hpp"

namespace voxfit {
namespace {

/// A point this far above the optimum in chi2 is one standard error from it.
constexpr double most_chi2_left = 1;

std::string why_not_converged(const SolverSpec& solver, const LoadSolution& solution) {
  const fem::Convergence& state = solution.convergence;
  const std::string remedy = solver.options.method == fem::Method::direct
                                 ? ""
                                 : "; solver.method = \"direct\" may do better";
  if (state.error <= solver.tolerance &&
      solution.force_error > wanted_force_error(solver.tolerance)) {
    return fmt::format(
        "its forces are uncertain by {:.1e} of the largest, since rounding swamps them or the "
        "supports strain nothing{}",
        solution.force_error, remedy);
  }
  return fmt::format("its estimated error is {:.1e} after {} iterations{}", state.error,
                     state.iterations, remedy);
}

}  // namespace

void check_solves(const Problem& problem, const Solution& solution, Verdict& verdict) {
  for (Index l = 0; l < solution.loads.size(); ++l) {
    const LoadSpec& spec = problem.experiments[l].spec;
    const LoadSolution& load = solution.loads[l];
    if (spec.time && load.steps < spec.time->steps)
      verdict.fail(code::history_incomplete, "load '{}' stopped after {} of its {} steps",
                   spec.name, load.steps, spec.time->steps);
    if (!load.convergence.converged)
      verdict.fail(code::solve_not_converged, "load '{}' did not converge: {}", spec.name,
                   why_not_converged(problem.solver, load));
  }
}

void check_batch(const FullBatch& batch, Verdict& verdict) {
  if (batch.failures() == 0) return;
  verdict.fail(code::batch_not_converged,
               "{} of the full solves for single parameter sets did not converge, and were left "
               "out; raise solver.max_iterations, tighten solver.tolerance, or narrow the ranges",
               batch.failures());
}

void warn_of_unfinished_search(const Optimum& optimum, Index rounds, bool out_of_time,
                               Verdict& verdict) {
  if (out_of_time) {
    return verdict.fail(
        code::search_not_converged,
        "the search did not converge in time, and neither its values nor its error bars are final");
  }
  verdict.fail(
      code::search_not_converged,
      "the search did not converge: it stopped after {} rounds{}, and its values are no answer",
      rounds, optimum.solved ? "" : " at a solve that failed");
}

void warn_of_unfinished_errors(Verdict& verdict) {
  verdict.fail(code::solve_not_converged,
               "a solve for the error bars did not converge, so they may be wrong");
}

void warn_of_unfinished_checks(Verdict& verdict) {
  verdict.fail(
      code::search_not_converged,
      "the optimum was found, but time ran out while it was checked against the halves, the "
      "single loads and other basins");
}

void check_unpolished(const Surrogate& surrogate, const Genes& genes, Verdict& verdict) {
  const double left = surrogate.deviance(genes) - surrogate.deviance(polish(surrogate, genes));
  if (left < most_chi2_left) return;
  verdict.fail(code::search_not_converged,
               "the search did not converge: it ended {:.3g} above the optimum in chi2. Allow "
               "more generations, or the polish",
               left);
}

}  // namespace voxfit
