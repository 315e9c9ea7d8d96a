#include "src/sweep/indices.hpp"

#include "src/statistics.hpp"

namespace voxfit {

SobolIndices sobol_indices(const std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>& function,
                           std::size_t inputs, std::size_t points) {
  // Boost's sequence leaves out the origin, so an evenly spread block starts one early.
  const Eigen::MatrixXd both = sobol_points(2 * inputs, points - 1, points);
  const Eigen::ArrayXXd a = function(both.topRows(inputs));
  const Eigen::ArrayXXd b = function(both.bottomRows(inputs));
  const Eigen::ArrayXd mean = (a + b).rowwise().mean() / 2;
  const Eigen::ArrayXd variance =
      ((a.colwise() - mean).square() + (b.colwise() - mean).square()).rowwise().mean() / 2;

  SobolIndices indices{mean, variance.sqrt(), Eigen::MatrixXd(a.rows(), inputs),
                       Eigen::MatrixXd(a.rows(), inputs)};
  for (std::size_t j = 0; j < inputs; ++j) {
    Eigen::MatrixXd mixed = both.topRows(inputs);
    mixed.row(j) = both.row(inputs + j);
    const Eigen::ArrayXXd change = function(mixed).array() - a;
    indices.first.col(j) =
        (((b.colwise() - mean) * change).rowwise().mean() / variance).max(0).min(1);
    indices.total.col(j) = (change.square().rowwise().mean() / (2 * variance)).min(1);
  }
  return indices;
}

}  // namespace voxfit
