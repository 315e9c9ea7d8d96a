// Pairs are counted between groups of nearby points, so the cost does not grow with their square.
#include "src/inference/correlation.hpp"

#include <Eigen/Geometry>
#include <numeric>
#include <span>
#include <vector>

#include "fem/dense/algebra.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

constexpr std::size_t most_groups = 2048;
// In standard deviations of chance: what shows a correlation, and what carries it one step further.
constexpr double convincing = 4;
constexpr double continuing = 2;

/// A column for each group.
struct GroupSums {
  Eigen::Matrix3Xd centres;
  Eigen::VectorXd counts;
  Eigen::MatrixXd residuals;
  Eigen::MatrixXd influence;  ///< a block of rows for each group

  Eigen::Index size() const { return counts.size(); }
  Eigen::ArrayXd distances(Eigen::Index from, Eigen::Index count) const {
    return (centres.leftCols(count).colwise() - centres.col(from)).colwise().norm();
  }
};

GroupSums sum_groups(const Eigen::Matrix3Xd& points, const Eigen::MatrixXd& residuals,
                     const Eigen::MatrixXd& influence) {
  std::vector<Eigen::Index> order(points.cols());
  std::iota(order.begin(), order.end(), 0);
  const auto groups = group_points(points, order, most_groups);
  const Eigen::Index count = std::ssize(groups);
  const Eigen::Index components = residuals.rows();
  GroupSums sums{Eigen::Matrix3Xd::Zero(3, count), Eigen::VectorXd(count),
                 Eigen::MatrixXd::Zero(components, count),
                 Eigen::MatrixXd::Zero(components * count, influence.cols())};
  for (Eigen::Index g = 0; g < count; ++g) {
    sums.counts(g) = static_cast<double>(groups[g].size());
    for (const Eigen::Index p : groups[g]) {
      sums.centres.col(g) += points.col(p) / sums.counts(g);
      sums.residuals.col(g) += residuals.col(p);
      sums.influence.middleRows(g * components, components) +=
          influence.middleRows(p * components, components);
    }
  }
  return sums;
}

double usual_spacing(const GroupSums& groups) {
  const Eigen::Index stride = groups.size() / 128 + 1;
  Eigen::VectorXd nearest(groups.size() / stride);
  for (Eigen::Index i = 0; i < nearest.size(); ++i) {
    const Eigen::ArrayXd distances = groups.distances(i * stride, groups.size());
    nearest(i) = (distances > 0).select(distances, HUGE_VAL).minCoeff();
  }
  return median(nearest);
}

/// Over the ordered pairs of points at one distance.
struct Ring {
  double products = 0;
  double pairs = 0;

  /// Each pair is counted in both orders, which doubles the variance.
  double significance(Eigen::Index components) const {
    return products / std::sqrt(2 * pairs * static_cast<double>(components));
  }
};

/// Ring 0 holds the pairs within a group, and ring j those of groups about j spacings apart.
std::vector<Ring> count_rings(const GroupSums& groups, double spacing, double own_squares) {
  const double diagonal =
      (groups.centres.rowwise().maxCoeff() - groups.centres.rowwise().minCoeff()).norm();
  std::vector<Ring> rings(2 + static_cast<std::size_t>(std::min(diagonal / spacing / 2, 1e4)));
  rings[0] = {groups.residuals.squaredNorm() - own_squares,
              groups.counts.squaredNorm() - groups.counts.sum()};
  for (Eigen::Index a = 0; a < groups.size(); ++a) {
    const Eigen::ArrayXd places = groups.distances(a, a) / spacing + 0.5;
    const Eigen::VectorXd products =
        groups.residuals.leftCols(a).transpose().lazyProduct(groups.residuals.col(a));
    for (Eigen::Index b = 0; b < a; ++b) {
      if (places(b) >= static_cast<double>(rings.size())) continue;
      Ring& ring = rings[static_cast<std::size_t>(places(b))];
      ring.products += 2 * products(b);
      ring.pairs += 2 * groups.counts(a) * groups.counts(b);
    }
  }
  return rings;
}

}  // namespace

Correlation find_correlation(const Eigen::Matrix3Xd& points, const Eigen::MatrixXd& residuals,
                             const Eigen::MatrixXd& influence, Eigen::Index fitted) {
  Correlation correlation{0, 0, Eigen::MatrixXd::Zero(influence.cols(), influence.cols())};
  if (points.cols() < 10 || !(residuals.norm() > 0)) return correlation;
  const Eigen::Index components = residuals.rows();
  const auto values = static_cast<double>(residuals.size());
  const GroupSums groups =
      sum_groups(points, residuals.normalized() * std::sqrt(values), influence);
  const double spacing = usual_spacing(groups);
  std::vector<Ring> rings = count_rings(groups, spacing, values);
  const Ring nearest{rings[0].products + rings[1].products, rings[0].pairs + rings[1].pairs};
  if (!(nearest.significance(components) > convincing)) return correlation;
  rings.erase(
      std::find_if(rings.begin() + 2, rings.end(),
                   [&](const Ring& ring) { return ring.significance(components) < continuing; }),
      rings.end());

  const auto mean_of = [&](const Ring& ring) {
    return ring.products / std::max(ring.pairs, 1.0) / static_cast<double>(components);
  };
  correlation.neighbours = mean_of(nearest);
  correlation.reach = spacing * static_cast<double>(rings.size() - 1);
  correlation.covariance = -mean_of(rings[0]) * dense::transposed_times(influence, influence);
  for (Eigen::Index a = 0; a < groups.size(); ++a) {
    const Eigen::ArrayXd places = groups.distances(a, groups.size()) / spacing + 0.5;
    Eigen::MatrixXd around = Eigen::MatrixXd::Zero(components, influence.cols());
    for (Eigen::Index b = 0; b < groups.size(); ++b) {
      if (places(b) >= static_cast<double>(rings.size())) continue;
      around += mean_of(rings[static_cast<std::size_t>(places(b))]) *
                groups.influence.middleRows(b * components, components);
    }
    correlation.covariance +=
        dense::transposed_times(groups.influence.middleRows(a * components, components), around);
  }
  // Each fitted number takes the correlation of one neighbourhood out of the residuals.
  double pairs = 0;
  for (const Ring& ring : rings) pairs += ring.pairs;
  const double hidden =
      static_cast<double>(fitted) * pairs / (values * static_cast<double>(points.cols()));
  correlation.covariance /= std::max(1 - hidden, 0.25);
  return correlation;
}

}  // namespace voxfit
