#include "src/diagnostics/wild_points.hpp"

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// In robust standard deviations of a component. Normal noise gives this once in 500 million times.
constexpr double wild_sigmas = 6;
/// With this share of the squares, wild points widen the error bars by 40%.
constexpr double least_wild_share = 0.5;
/// As in the median test of particle image velocimetry.
constexpr Index median_neighbours = 8;
/// A point stands alone where its neighbours' median leaves this share of its residual.
constexpr double least_lone_share = 0.5;
/// Enough of the suspects to tell whether they stand alone.
constexpr Index most_examined = 200;

bool stands_alone(const Eigen::Matrix3Xd& positions, const Eigen::MatrixXd& residuals,
                  Index point) {
  std::vector<std::pair<double, Index>> others;
  others.reserve(positions.cols());
  for (Eigen::Index p = 0; p < positions.cols(); ++p)
    others.emplace_back((positions.col(p) - positions.col(point)).squaredNorm(), p);
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(point));
  std::ranges::nth_element(others, others.begin() + median_neighbours);
  double squares = 0;
  for (Eigen::Index c = 0; c < residuals.rows(); ++c) {
    Eigen::VectorXd around(median_neighbours);
    for (Index k = 0; k < median_neighbours; ++k) around(k) = residuals(c, others[k].second);
    squares += std::pow(residuals(c, point) - median(around), 2);
  }
  return std::sqrt(squares) > least_lone_share * residuals.col(point).norm();
}

}  // namespace

std::optional<WildPoints> find_wild_points(const Cloud& points, const Misfit& misfit) {
  if (points.size() < 3 * median_neighbours) return std::nullopt;
  Eigen::MatrixXd residuals = misfit.residuals.reshaped(points.values.rows(), points.values.cols());
  Eigen::VectorXd limits(residuals.rows());
  for (Eigen::Index c = 0; c < residuals.rows(); ++c) {
    // Wild points drag the fitted shift along.
    residuals.row(c).array() -= median(residuals.row(c).transpose());
    limits(c) = wild_sigmas * robust_sigma(residuals.row(c).transpose());
  }
  const Eigen::VectorXd lengths = residuals.colwise().norm();
  std::vector<Index> suspects;
  double squares = 0;
  for (Index p = 0; p < points.size(); ++p) {
    if ((residuals.col(p).cwiseAbs() - limits).maxCoeff() <= 0) continue;
    suspects.push_back(p);
    squares += lengths(p) * lengths(p);
  }
  const double share = squares / lengths.squaredNorm();
  if (!(share > least_wild_share)) return std::nullopt;

  double examined = 0;
  double alone = 0;
  for (const Index i : scattered(suspects.size(), most_examined)) {
    const double own = std::pow(lengths(suspects[i]), 2);
    examined += own;
    if (stands_alone(points.positions, residuals, suspects[i])) alone += own;
  }
  if (share * alone <= least_wild_share * examined) return std::nullopt;
  return WildPoints{suspects.size(), share, median(lengths), lengths.maxCoeff()};
}

}  // namespace voxfit
