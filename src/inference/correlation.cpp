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
  Eigen::Array<double, 3, Eigen::Dynamic, Eigen::RowMajor> centres;
  Eigen::VectorXd counts;
  Eigen::MatrixXd residuals;
  Eigen::MatrixXd influence;  ///< a column holds a matrix of parameters by components

  Eigen::Index size() const { return counts.size(); }
  Eigen::ArrayXd distances(Eigen::Index from, Eigen::Index count) const {
    const auto along = [&](Eigen::Index axis) {
      return centres.row(axis).head(count) - centres(axis, from);
    };
    return (along(0).square() + along(1).square() + along(2).square()).sqrt();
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
                 Eigen::MatrixXd::Zero(influence.cols() * components, count)};
  for (Eigen::Index g = 0; g < count; ++g) {
    sums.counts(g) = static_cast<double>(groups[g].size());
    for (const Eigen::Index p : groups[g]) {
      sums.centres.col(g) += points.col(p).array() / sums.counts(g);
      sums.residuals.col(g) += residuals.col(p);
      sums.influence.col(g) +=
          influence.middleRows(p * components, components).reshaped<Eigen::RowMajor>();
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

/// Calls visit(a, b, ring) for the groups b < a whose distance, rounded to spacings, is one of the
/// first rings.
template <class Visit>
void for_pairs(const GroupSums& groups, double spacing, std::size_t rings, const Visit& visit) {
  for (Eigen::Index a = 0; a < groups.size(); ++a) {
    const Eigen::ArrayXd places = groups.distances(a, a) / spacing + 0.5;
    for (Eigen::Index b = 0; b < a; ++b) {
      if (places(b) < static_cast<double>(rings)) visit(a, b, static_cast<int>(places(b)));
    }
  }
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
      (groups.centres.rowwise().maxCoeff() - groups.centres.rowwise().minCoeff()).matrix().norm();
  std::vector<Ring> rings(2 + static_cast<std::size_t>(std::min(diagonal / spacing / 2, 1e4)));
  rings[0] = {groups.residuals.squaredNorm() - own_squares,
              groups.counts.squaredNorm() - groups.counts.sum()};
  for_pairs(groups, spacing, rings.size(), [&](Eigen::Index a, Eigen::Index b, std::size_t ring) {
    double product = 0;
    for (Eigen::Index c = 0; c < groups.residuals.rows(); ++c)
      product += groups.residuals(c, a) * groups.residuals(c, b);
    rings[ring].products += 2 * product;
    rings[ring].pairs += 2 * groups.counts(a) * groups.counts(b);
  });
  return rings;
}

/// The sum over the ordered pairs of groups, also of each with itself, of their ring's correlation
/// times their influences.
Eigen::MatrixXd pair_influences(const GroupSums& groups, double spacing,
                                const std::vector<double>& correlations) {
  Eigen::MatrixXd around = correlations[0] / 2 * groups.influence;
  for_pairs(groups, spacing, correlations.size(),
            [&](Eigen::Index a, Eigen::Index b, std::size_t ring) {
              for (Eigen::Index i = 0; i < around.rows(); ++i)
                around(i, a) += correlations[ring] * groups.influence(i, b);
            });
  const Eigen::Index columns = groups.residuals.size();
  const Eigen::MatrixXd half =
      dense::times_transposed(groups.influence.reshaped(Eigen::AutoSize, columns),
                              around.reshaped(Eigen::AutoSize, columns));
  return half + half.transpose();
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
  std::vector<double> means(rings.size());
  std::ranges::transform(rings, means.begin(), mean_of);
  correlation.covariance = pair_influences(groups, spacing, means) -
                           means[0] * dense::transposed_times(influence, influence);
  // Each fitted number takes the correlation of one neighbourhood out of the residuals.
  double pairs = 0;
  for (const Ring& ring : rings) pairs += ring.pairs;
  const double hidden =
      static_cast<double>(fitted) * pairs / (values * static_cast<double>(points.cols()));
  correlation.covariance /= std::max(1 - hidden, 0.25);
  return correlation;
}

}  // namespace voxfit
