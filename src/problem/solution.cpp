#include "src/problem/solution.hpp"

namespace voxfit {

MisfitTotals total_misfit(const std::vector<Experiment>& experiments, const Solution& solution) {
  MisfitTotals totals;
  double squares = 0;
  Index components = 0;
  for (Index l = 0; l < solution.loads.size(); ++l) {
    const Observation& observation = *experiments[l].observation;
    const LoadSolution& load = solution.loads[l];
    const Cloud& points = observation.single_points();
    totals.chi2 += load.misfit.chi2;
    totals.values += points.values.size() + experiments[l].reactions.size();
    totals.points_used += points.size();
    totals.points_dropped += observation.measurement().dropped.total();
    squares += (load.unpooled ? *load.unpooled : load.misfit).residuals.squaredNorm();
    components += points.values.size();
  }
  if (components > 0) totals.rms = std::sqrt(squares / static_cast<double>(components));
  return totals;
}

}  // namespace voxfit
