// The correlation of residuals, against sums over all pairs of points.
#include "src/inference/correlation.hpp"

#include <gtest/gtest.h>

namespace voxfit::test {
namespace {

TEST(Correlation, TheCovarianceIsASumOverPairsOfPoints) {
  // Points at equal steps along a line, so that a pair's ring is the difference of its numbers.
  constexpr Eigen::Index count = 300;
  const Eigen::Matrix3Xd points =
      Eigen::Vector3d(1, 2, 2) * Eigen::RowVectorXd::LinSpaced(count, 0, count - 1);
  const auto waves = [](double pace) {
    return [pace](Eigen::Index i, Eigen::Index j) {
      return std::sin(pace * static_cast<double>((i + 3) * (j + 1)));
    };
  };
  const Eigen::MatrixXd residuals = Eigen::MatrixXd::NullaryExpr(2, count, waves(0.05));
  const Eigen::MatrixXd influence = Eigen::MatrixXd::NullaryExpr(2 * count, 3, waves(0.3));
  const Correlation found = find_correlation(points, residuals, influence, 0);
  const Eigen::Index reach = std::lround(found.reach / 3);
  ASSERT_GT(reach, 3);

  Eigen::Matrix3d expected = Eigen::Matrix3d::Zero();
  for (Eigen::Index lag = 1; lag <= reach; ++lag) {
    const Eigen::Index pairs = count - lag;
    const double correlation =
        residuals.leftCols(pairs).cwiseProduct(residuals.rightCols(pairs)).mean() /
        residuals.cwiseAbs2().mean();
    const Eigen::Matrix3d products =
        influence.topRows(2 * pairs).transpose().lazyProduct(influence.bottomRows(2 * pairs));
    expected += correlation * (products + products.transpose());
  }
  EXPECT_LT((found.covariance - expected).norm(), 1e-9 * expected.norm());
}

}  // namespace
}  // namespace voxfit::test
