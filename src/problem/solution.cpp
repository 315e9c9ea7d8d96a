#include "src/problem/solution.hpp"

namespace voxfit {

MisfitTotals total_misfit(const std::vector<Experiment>& experiments, const Solution& solution) {
  MisfitTotals totals;
  double squares = 0;
  Index components = 0;
  for (Index l = 0; l < solution.loads.size(); ++l) {
    const Observation& observation = *experiments[l].observation;
    totals.chi2 += solution.loads[l].misfit.chi2;
    totals.values += observation.size() + experiments[l].reactions.size();
    totals.points_used += observation.measurement().size();
    totals.points_dropped += observation.measurement().dropped.total();
    squares += solution.loads[l].misfit.residuals.squaredNorm();
    components += observation.size();
  }
  if (components > 0) totals.rms = std::sqrt(squares / static_cast<double>(components));
  return totals;
}

}  // namespace voxfit
