#include "src/studies/check.hpp"

#include "src/studies/fit.hpp"

namespace voxfit {

std::size_t plan_factors(const Problem& problem, kernels::Device& device, const Job& job) {
  if (!problem.solver.options.factors()) return 0;
  return FullProblem(problem, device, job).solver().substructures().value().bytes();
}

CheckResult check(const Analysis& analysis, kernels::Device& device, const Job& job) {
  const Problem& problem = analysis.problem;
  if (problem.parameters.size() > 0 && problem.has_measurements()) require_fittable(problem);
  CheckResult result;
  result.warnings = analysis.warnings;
  result.factor_bytes = plan_factors(problem, device, job);
  return result;
}

}  // namespace voxfit
