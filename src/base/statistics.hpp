#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <span>
#include <vector>

namespace voxfit {

/// The upper one of an even number.
inline double median(Eigen::VectorXd values) {
  double* middle = values.data() + values.size() / 2;
  std::nth_element(values.data(), middle, values.data() + values.size());
  return *middle;
}

/// The standard deviation of normal noise, whatever outliers there are among it.
inline double robust_sigma(const Eigen::VectorXd& residuals) {
  return median(residuals.cwiseAbs()) / 0.6745;
}

/// Points `first` and on of Sobol's sequence in the unit cube, as columns.
Eigen::MatrixXd sobol_points(std::size_t dimensions, std::size_t first, std::size_t count);

/// Sorts the numbers of the points into up to `most` compact groups of equally many, by halving
/// each group across its longest side. `most` is a power of 2.
std::vector<std::span<Eigen::Index>> group_points(const Eigen::Matrix3Xd& points,
                                                  std::span<Eigen::Index> all, std::size_t most);

/// Up to `most` of so many items, in their order, from all over. Another `round` gives others.
std::vector<std::size_t> scattered(std::size_t items, std::size_t most, std::size_t round = 0);

}  // namespace voxfit
