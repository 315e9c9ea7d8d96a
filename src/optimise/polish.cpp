#include "src/optimise/polish.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

namespace {

/// With many genes, some valley is always flat. A polish ends where so many moves in a row have
/// together gained less than this in chi2.
constexpr int crawling_moves = 8;
constexpr double crawling_gain = 1e-3;

Genes gauss_newton(const LeastSquares& misfit, const Genes& start, double reach, const Job& job) {
  constexpr int most_moves = 300;
  // The curvature of a parameter whose whole range changes chi2 by 1e-4.
  constexpr double least_damping = 1e-4;
  const Genes low = (start.array() - reach).max(0);
  const Genes high = (start.array() + reach).min(1);

  Genes genes = start;
  Linearisation here = misfit(genes, true);
  if (std::isnan(here.deviance)) return genes;
  double damping = std::max(least_damping, 1e-6 * here.jacobian.squaredNorm());
  double earlier = HUGE_VAL;
  for (int step = 0; step < most_moves && !job.interrupted(); ++step) {
    if (step % crawling_moves == 0 && std::cmp_greater(genes.size(), few_genes) &&
        std::exchange(earlier, here.deviance) - here.deviance < crawling_gain)
      break;
    Eigen::VectorXd descent = here.jacobian.transpose() * here.residuals;
    descent = -descent;
    Eigen::MatrixXd curvature = dense::transposed_times(here.jacobian, here.jacobian);
    for (Eigen::Index j = 0; j < genes.size(); ++j) {
      if ((genes(j) > low(j) || descent(j) > 0) && (genes(j) < high(j) || descent(j) < 0)) continue;
      // Pressed against a bound.
      curvature.row(j).setZero();
      curvature.col(j).setZero();
      descent(j) = 0;
    }
    curvature.diagonal().array() += damping;
    const Eigen::VectorXd move = dense::solve(curvature, descent);
    const bool promising = move.dot(descent) > 1e-8;
    const Genes trial = (genes + move).cwiseMax(low).cwiseMin(high);
    if (misfit(trial, false).deviance < here.deviance) {
      genes = trial;
      here = misfit(genes, true);
      if (!promising && damping == least_damping) break;
      damping = std::max(least_damping, damping / 10);
    } else {
      if (!promising) break;
      damping *= 5;
    }
  }
  return genes;
}

}  // namespace

Genes polish(const Surrogate& surrogate, const Genes& start, double reach) {
  const Job& job = surrogate.job();
  Genes genes = start;
  job.once_if(
      surrogate.has_many_genes(), checksum(surrogate.state(), start, reach),
      [&] { genes = gauss_newton(surrogate.least_squares(), start, reach, job); }, genes);
  return genes;
}

Genes polish(const Linearisation& at_start, const Genes& start) {
  const auto misfit = [&](const Genes& genes, bool /*with_jacobian*/) {
    const Eigen::VectorXd residuals = at_start.residuals + at_start.jacobian * (genes - start);
    return Linearisation{residuals.squaredNorm(), residuals, at_start.jacobian};
  };
  return gauss_newton(misfit, start, 1, {});
}

}  // namespace voxfit
