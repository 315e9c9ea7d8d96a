#include "src/experiment/pools.hpp"

#include <numeric>

#include "src/base/statistics.hpp"

namespace voxfit {

Pools::Pools(Cloud points, Eigen::VectorXd noise_factors, const Eigen::Matrix3Xd& centroids)
    : points_(std::move(points)),
      factors_(std::move(noise_factors)),
      pool_of_(points_.size()),
      weights_(Eigen::VectorXd::Zero(pool_count)) {
  std::vector<Eigen::Index> order(points_.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::uint16_t pool = 0;
       const auto members : group_points(points_.positions, order, pool_count)) {
    for (const Eigen::Index point : members) pool_of_[point] = pool;
    ++pool;
  }
  for (Index p = 0; p < points_.size(); ++p) weights_(pool_of_[p]) += weight(p);
  centroids_ = means(centroids);
}

Cloud Pools::pooled() const {
  Cloud cloud{points_.components, points_.directions, centroids_, means(points_.values),
              points_.surface};
  // A centroid may lie in a pore.
  Eigen::VectorXd nearest = Eigen::VectorXd::Constant(pool_count, HUGE_VAL);
  for (Index p = 0; p < points_.size(); ++p) {
    const Index pool = pool_of_[p];
    const double squares = (points_.positions.col(p) - centroids_.col(pool)).squaredNorm();
    if (squares >= nearest(pool)) continue;
    nearest(pool) = squares;
    cloud.positions.col(pool) = points_.positions.col(p);
  }
  return cloud;
}

Eigen::MatrixXd Pools::means(const Eigen::Ref<const Eigen::MatrixXd>& values) const {
  const Index rows = values.rows();
  Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(values.rows(), pool_count);
  for (Index p = 0; p < pool_of_.size(); ++p) {
    const double own = weight(p);
    for (Index row = 0; row < rows; ++row) sums(row, pool_of_[p]) += own * values(row, p);
  }
  return sums.array().rowwise() / weights_.array().transpose();
}

Eigen::Matrix3Xd Pools::spread(const Eigen::Matrix3Xd& forces) const {
  Eigen::Matrix3Xd shares(3, pool_of_.size());
  for (Index p = 0; p < pool_of_.size(); ++p)
    shares.col(p) = weight(p) / weights_(pool_of_[p]) * forces.col(pool_of_[p]);
  return shares;
}

}  // namespace voxfit
