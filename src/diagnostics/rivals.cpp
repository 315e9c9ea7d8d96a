#include "src/diagnostics/rivals.hpp"

#include <fmt/format.h>

#include "src/optimise/basins.hpp"
#include "src/optimise/polish.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {
namespace {

/// In chi2: three standard errors, in a parabola.
constexpr double near_rise = 9;
/// The reduced model may be this far off, away from its solves.
constexpr double suspect_rise = 50;
/// In standard errors: no one would take a value this far away for part of the same answer.
constexpr double distant_errors = 5;
/// Polishes from all over the ranges, few enough to cost less than a solve.
constexpr Index rival_starts = 6;

/// The parameters that the estimates take for fixed, and that lie far away here.
std::vector<std::string> contradictions(const Parameters& parameters, const Genes& genes,
                                        const Genes& optimum, const Estimates& estimates) {
  std::vector<std::string> found;
  for (Index j = 0; j < parameters.size(); ++j) {
    const Estimate& estimate = estimates.parameters[j];
    const double errors =
        std::abs(genes(j) - optimum(j)) * parameters[j].slope(optimum) / estimate.std;
    if (estimate.identifiable && errors > distant_errors)
      found.push_back(fmt::format("{} = {:.4g}", estimate.name, parameters[j].value(genes)));
  }
  return found;
}

}  // namespace

void check_rivals(ReducedProblem& reduced, const Genes& optimum, const Estimates& estimates,
                  Warnings& warnings) {
  const Parameters& parameters = reduced.problem().parameters;
  BasisEnrichment enrichment(reduced);
  for (Genes rival : local_minima(reduced, rival_starts)) {
    const auto rise = [&] { return reduced.deviance(rival) - reduced.deviance(optimum); };
    const auto stands = [&](double most) {
      return rise() < most && !contradictions(parameters, rival, optimum, estimates).empty();
    };
    for (int check = 0; check < 3 && stands(suspect_rise) && !reduced.job().interrupted();
         ++check) {
      enrichment.solve_at(rival, Effort::scouting);
      rival = polish(reduced, rival);
    }
    if (reduced.job().out_of_time()) return;
    if (!stands(near_rise)) continue;
    warn(warnings, code::rival_optimum,
         "another set fits nearly as well, far outside the error bars: {} changes chi2 by {:+.1f}. "
         "search.samples weighs both, and narrower ranges or another load would decide",
         fmt::join(contradictions(parameters, rival, optimum, estimates), ", "), rise());
    return;
  }
}

}  // namespace voxfit
