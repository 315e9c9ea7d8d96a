#include "src/base/statistics.hpp"

#include <boost/random/sobol.hpp>
#include <numbers>
#include <numeric>
#include <set>

namespace voxfit {

Eigen::MatrixXd sobol_points(std::size_t dimensions, std::size_t first, std::size_t count) {
  boost::random::sobol sequence(dimensions);
  sequence.seed(first);
  Eigen::MatrixXd points(dimensions, count);
  for (double& value : points.reshaped()) value = static_cast<double>(sequence()) * 0x1p-64;
  return points;
}

std::vector<std::size_t> scattered(std::size_t items, std::size_t most, std::size_t round) {
  std::vector<std::size_t> all(std::min(items, most));
  std::iota(all.begin(), all.end(), 0);
  if (most >= items) return all;
  // Steps of the golden ratio fall in step with no grid.
  std::set<std::size_t> chosen;
  for (std::size_t k = most * round + 1; chosen.size() < most; ++k)
    chosen.insert(static_cast<std::size_t>(
        std::fmod(static_cast<double>(k) * std::numbers::phi, 1) * static_cast<double>(items)));
  return {chosen.begin(), chosen.end()};
}

}  // namespace voxfit
