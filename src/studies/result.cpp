#include "src/studies/result.hpp"

namespace voxfit {

void Gap::include(const Gap& other) {
  // NaN must win.
  const auto worse = [](double a, double b) { return std::isnan(a) || a > b ? a : b; };
  *this = {worse(force, other.force), worse(misfit, other.misfit),
           worse(relative_misfit, other.relative_misfit), checks + other.checks};
}

MisfitTotals total_misfit(const Model& model, const Result& result) {
  MisfitTotals totals;
  double squares = 0;
  Index components = 0;
  for (Index l = 0; l < result.loads.size(); ++l) {
    const Comparison& comparison = model.loads[l].comparison;
    const Measurement& measurement = comparison.measurement();
    totals.chi2 += result.loads[l].misfit.chi2;
    totals.values += comparison.value_count() + comparison.reactions().size();
    totals.points_used += measurement.size();
    totals.points_dropped += measurement.dropped.total();
    squares += result.loads[l].misfit.residuals.squaredNorm();
    components += comparison.value_count();
  }
  if (components > 0) totals.rms = std::sqrt(squares / static_cast<double>(components));
  return totals;
}

}  // namespace voxfit
