#include "src/studies/record.hpp"

namespace voxfit {

void Record::add_work(const FullProblem& full) {
  full_solves += full.solves();
  iterations += full.iterations();
}

void Record::conclude(const Analysis& analysis, const Job& job, const kernels::Device& first) {
  device = job.names_with(first);
  warnings.insert(warnings.begin(), analysis.warnings.begin(), analysis.warnings.end());
  out_of_time = !converged && job.out_of_time();
  if (!out_of_time) return;
  warn(warnings, code::time_limit,
       "the time limit stopped the run, and these results are the best so far{}",
       job.journal != nullptr ? "; --resume goes on from here" : "");
}

}  // namespace voxfit
