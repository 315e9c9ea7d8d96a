#include "src/studies/basis.hpp"

#include <fmt/format.h>

#include "src/optimise/basins.hpp"

namespace voxfit {
namespace {

constexpr Index confirmed_rows = 8;

/// An unknown sigma, the rigid motion and robust weights are those at the best fit, which is also
/// where chi2 must be most exact.
Genes weigh_at_best(Surrogate& surrogate, Coverage& coverage) {
  Genes best = surrogate.model().parameters.middle();
  if (!surrogate.model().has_measurements()) return best;
  best = std::ranges::min(local_minima(surrogate), {},
                          [&](const Genes& genes) { return surrogate.deviance(genes); });
  for (int step = 0; step < 20 && coverage.converged(); ++step) {
    const double gap = coverage.check(best, Enrichment::Effort::scouting).misfit;
    surrogate.fix_noise(best);
    const double before = surrogate.deviance(best);
    best = polish(surrogate.least_squares(), best);
    if (gap + before - surrogate.deviance(best) < 1) break;
  }
  surrogate.fix_noise(best);
  return best;
}

}  // namespace

Basis build_basis(const Design& design, double accuracy, Surrogate& surrogate, Coverage& coverage) {
  const Genes middle = surrogate.model().parameters.middle();
  coverage.check(middle, Enrichment::Effort::checking);
  surrogate.reweigh(middle);
  coverage.cover_ranges(30 * accuracy);
  const Genes best = weigh_at_best(surrogate, coverage);

  Gap gap;
  for (Index round = 0; coverage.converged(); ++round) {
    // One step mends only a part of the error that is left.
    const bool covered = coverage.cover_ranges(
        std::ldexp(accuracy, -2 - 2 * static_cast<int>(round)), design.sample(128, round));
    gap = {};
    const Eigen::MatrixXd rows = design.sample(confirmed_rows, round + 1000);
    for (Eigen::Index i = 0; i < rows.cols() && coverage.converged(); ++i)
      gap.include(coverage.check(rows.col(i), Enrichment::Effort::checking));
    if (!coverage.converged()) break;
    if (covered && gap.force <= accuracy && gap.relative_misfit <= 10 * accuracy)
      return {best, gap};
    if (covered) continue;
    return {
        best, gap,
        fmt::format("the reduced model did not converge to the accuracy of {:g} everywhere. "
                    "Sampled rows are off by up to {:.1e} in force and "
                    "{:.1e} in chi2, and others may be worse. Narrow the ranges, raise --accuracy, "
                    "or set search.evaluation = \"full\"",
                    accuracy, gap.force, gap.relative_misfit)};
  }
  return {best, gap, "a full solve did not converge, so the reduced model is unconfirmed"};
}

}  // namespace voxfit
