#include "src/studies/basis.hpp"

#include <fmt/format.h>

#include "src/optimise/basins.hpp"
#include "src/optimise/polish.hpp"

namespace voxfit {
namespace {

constexpr Index confirmed_rows = 8;

/// An unknown sigma, the rigid motion and robust weights are those at the best fit, which is also
/// where chi2 must be most exact.
Genes weigh_at_best(ReducedProblem& reduced, Training& training) {
  Genes best = reduced.middle();
  if (!reduced.problem().has_measurements()) return best;
  best = std::ranges::min(local_minima(reduced), {},
                          [&](const Genes& genes) { return reduced.deviance(genes); });
  for (int step = 0; step < 20 && training.converged(); ++step) {
    const double error = training.check(best, Effort::scouting).misfit;
    reduced.fix_noise(best);
    const double before = reduced.deviance(best);
    best = polish(reduced, best);
    if (error + before - reduced.deviance(best) < 1) break;
  }
  reduced.fix_noise(best);
  return best;
}

}  // namespace

Basis build_basis(const Design& design, double accuracy, Training& training) {
  ReducedProblem& reduced = training.reduced();
  const Genes middle = reduced.middle();
  training.check(middle, Effort::checking);
  reduced.reweigh(middle);
  training.cover_ranges(30 * accuracy);
  Basis basis{{}, weigh_at_best(reduced, training)};

  ReducedError& error = basis.error;
  for (Index round = 0; training.converged(); ++round) {
    // A training step shows only a part of the error that is left, so training aims at a quarter of
    // the accuracy, and four times lower in each further round.
    const bool covered = training.cover_ranges(
        std::ldexp(accuracy, -2 - 2 * static_cast<int>(round)), design.sample(128, round));
    error = {};
    const Eigen::MatrixXd rows =
        reduced.problem().parameters.admitted(design.sample(confirmed_rows, round + 1000));
    for (Eigen::Index i = 0; i < rows.cols() && training.converged(); ++i)
      error.include(training.check(rows.col(i), Effort::checking));
    if (!training.converged()) break;
    if (covered && error.within(accuracy)) return basis;
    if (covered) continue;
    basis.fail(code::basis_not_converged,
               "the reduced model did not converge to the accuracy of {:g} everywhere. "
               "Sampled rows are off by up to {:.1e} in force and {:.1e} in chi2, and others may "
               "be worse. Narrow the ranges, raise --accuracy, "
               "or set search.evaluation = \"full\"",
               accuracy, error.force, error.relative_misfit);
    return basis;
  }
  basis.fail(code::basis_not_converged,
             "a full solve did not converge, so the reduced model is unconfirmed");
  return basis;
}

}  // namespace voxfit
