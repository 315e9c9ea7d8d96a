#include "src/optimise/polish.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

Genes polish(const LeastSquares& misfit, const Genes& start, double reach) {
  constexpr int most_moves = 300;
  // The curvature of a parameter whose whole range changes chi2 by 1e-4.
  constexpr double least_damping = 1e-4;
  const Genes low = (start.array() - reach).max(0);
  const Genes high = (start.array() + reach).min(1);

  Genes genes = start;
  Linearisation here = misfit(genes, true);
  double damping = std::max(least_damping, 1e-6 * here.jacobian.squaredNorm());
  for (int step = 0; step < most_moves; ++step) {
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

Genes polish(const Linearisation& at_start, const Genes& start) {
  const auto misfit = [&](const Genes& genes, bool /*with_jacobian*/) {
    const Eigen::VectorXd residuals = at_start.residuals + at_start.jacobian * (genes - start);
    return Linearisation{residuals.squaredNorm(), residuals, at_start.jacobian};
  };
  return polish(misfit, start);
}

}  // namespace voxfit
