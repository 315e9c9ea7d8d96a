#include "src/inference/rivals.hpp"

#include <fmt/format.h>

#include "src/optimise/basins.hpp"

namespace voxfit {
namespace {

/// In chi2: three standard errors, in a parabola.
constexpr double near_rise = 9;
/// The reduced model may be this far off, away from its solves.
constexpr double suspect_rise = 50;
constexpr double distant_errors = 5;
constexpr Index rival_starts = 6;

/// The parameters that the result takes for fixed, and that lie far away here.
std::vector<std::string> contradictions(const Parameters& parameters, const Genes& genes,
                                        const Genes& optimum, const Result& result) {
  std::vector<std::string> found;
  for (Index j = 0; j < parameters.size(); ++j) {
    const Estimate& estimate = result.parameters[j];
    const double errors =
        std::abs(genes(j) - optimum(j)) * parameters[j].slope(optimum) / estimate.std;
    if (estimate.identifiable && errors > distant_errors)
      found.push_back(fmt::format("{} = {:.4g}", estimate.name, parameters[j].value(genes)));
  }
  return found;
}

}  // namespace

void warn_of_rival(const Genes& optimum, FullModel& full, Surrogate& surrogate, Result& result) {
  const Parameters& parameters = surrogate.model().parameters;
  Enrichment enrichment(surrogate.model(), full, surrogate);
  for (Genes rival : local_minima(surrogate, rival_starts)) {
    const auto rise = [&] { return surrogate.deviance(rival) - surrogate.deviance(optimum); };
    const auto stands = [&](double most) {
      return rise() < most && !contradictions(parameters, rival, optimum, result).empty();
    };
    for (int check = 0; check < 3 && stands(suspect_rise); ++check) {
      enrichment.solve_at(rival, Enrichment::Effort::scouting);
      rival = polish(surrogate.least_squares(), rival);
    }
    if (!stands(near_rise)) continue;
    result.warnings.push_back(fmt::format(
        "another set fits nearly as well, far outside the error bars: {} changes chi2 by {:+.1f}. "
        "search.samples weighs both, and narrower ranges or another load would decide",
        fmt::join(contradictions(parameters, rival, optimum, result), ", "), rise()));
    return;
  }
}

}  // namespace voxfit
