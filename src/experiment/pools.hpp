// Very many points, as the means of small groups of neighbours.
//
// The model's values are averaged just as the measured ones are, so pooling biases nothing. It
// loses only what the differences within a pool say of the parameters, which is little when a
// specimen has tens of thousands of pools.
#pragma once

#include "src/experiment/placement.hpp"

namespace voxfit {

inline constexpr Index pool_count = 32768;
/// Up to here a fit takes every point alone.
inline constexpr Index most_unpooled_points = 4 * pool_count;

class Pools {
 public:
  /// `noise_factors` is as in Measurement, and `centroids` as in fem::Sampler.
  Pools(Cloud points, Eigen::VectorXd noise_factors, const Eigen::Matrix3Xd& centroids);

  const Cloud& points() const { return points_; }
  Index pool_of(Index point) const { return pool_of_[point]; }
  /// A point's noise over sigma.
  double noise_factor(Index point) const { return factors_.size() > 0 ? factors_(point) : 1; }

  /// The pools with their mean values, each at the position of its most central point.
  Cloud pooled() const;
  const Eigen::Matrix3Xd& centroids() const { return centroids_; }
  /// Each pool's noise over sigma.
  Eigen::VectorXd noise_factors() const { return weights_.cwiseSqrt().cwiseInverse(); }

  /// From a column for each point to one for each pool, and the transpose of that.
  Eigen::MatrixXd means(const Eigen::Ref<const Eigen::MatrixXd>& values) const;
  Eigen::Matrix3Xd spread(const Eigen::Matrix3Xd& forces) const;

 private:
  double weight(Index point) const { return 1 / (noise_factor(point) * noise_factor(point)); }

  Cloud points_;
  Eigen::VectorXd factors_;
  std::vector<std::uint16_t> pool_of_;
  Eigen::VectorXd weights_;  ///< the sum in each pool
  Eigen::Matrix3Xd centroids_;
};

}  // namespace voxfit
