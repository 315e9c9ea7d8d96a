#include "src/inference/covariance.hpp"

#include "fem/dense/algebra.hpp"
#include "src/inference/correlation.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Two cubes overlap up to the root of 3 times their edge apart, and then share noise.
constexpr double reach_in_windows = 1.8;
/// A correlation between neighbours below this widens the error bars, and is not worth a warning.
constexpr double least_structure = 0.05;
/// Residuals this far below the noise are those of exact data, and their structure is the solver's.
constexpr double least_level = 0.1;

/// The root of R (I + A) R'. Negative eigenvalues of A are dropped, since nothing that is estimated
/// from the residuals may narrow an error bar.
MatrixXd widened(const MatrixXd& root, const MatrixXd& added) {
  const auto [values, vectors] = dense::eigenpairs(added);
  const VectorXd factors = (1 + values.array().max(0)).sqrt();
  return dense::times_transposed(dense::times(root, vectors) * factors.asDiagonal(), vectors);
}

}  // namespace

Covariance covariance_at(const Problem& problem, Linearisations loads,
                         const MatrixXd& from_boundaries, const Solution& solution) {
  for (LoadLinearisation& load : loads) load.eliminate_nuisance();
  const MatrixXd root = covariance_root(problem.parameters.spans(), condense(loads));
  MatrixXd expected = from_boundaries;
  MatrixXd reported = from_boundaries;
  std::vector<ResidualCorrelation> correlations(problem.experiments.size());
  for (const LoadLinearisation& load : loads) {
    const Experiment& experiment = problem.experiments[load.load];
    const Cloud& points = experiment.observation->points();
    if (points.size() == 0) continue;
    const Misfit& misfit = solution.loads[load.load].misfit;
    const Eigen::Index values = points.values.size();
    // A robust loss has already discounted a cluster of wild points.
    const VectorXd weighted =
        load.residuals.head(values).cwiseProduct(misfit.robust_weights.cwiseSqrt());
    const MatrixXd influence = dense::times(load.jacobian.topRows(values), root);
    const Correlation correlation =
        find_correlation(points.positions, weighted.reshaped(points.values.rows(), Eigen::AutoSize),
                         influence, load.nuisance.cols() + root.cols());
    const bool of_noise =
        correlation.reach <= reach_in_windows * experiment.spec.measured->window ||
        misfit.level < least_level;
    const bool explained = of_noise || correlation.neighbours < least_structure;
    const double signal =
        experiment.observation->whitening_at(misfit.samples).whiten(misfit.samples).norm() /
        load.noise_scale;
    const double shared = std::sqrt(correlation.neighbours) * load.residuals.head(values).norm();
    correlations[load.load] = {correlation.neighbours, correlation.reach, !explained, signal,
                               of_noise || signal == 0 ? 0 : shared / signal};
    // Residuals below a given sigma add only in proportion to their own variance.
    const bool given = experiment.spec.measured->sigma.has_value();
    const double squares = load.residuals.head(values).squaredNorm() / static_cast<double>(values);
    const double variance = given ? std::min(1.0, squares) : 1;
    MatrixXd added = variance * correlation.covariance;
    if (const auto& points_misfit = solution.loads[load.load].unpooled; points_misfit && given) {
      // Noise that the points of a pool share does not average out as their sigma promises.
      const double of_points = std::pow(points_misfit->level, 2);
      const double excess = std::max(squares / of_points - 1, 0.0) * std::min(1.0, of_points);
      const MatrixXd own = excess * dense::transposed_times(influence, influence);
      added += excess * correlation.covariance;
      reported += own;
      expected += own;
    }
    reported += added;
    if (explained) expected += added;
  }
  return {root, widened(root, expected), widened(root, reported), correlations,
          widened(root, from_boundaries).rowwise().norm().array() / root.rowwise().norm().array()};
}

}  // namespace voxfit
