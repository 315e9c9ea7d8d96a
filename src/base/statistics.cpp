#include "src/base/statistics.hpp"

#include <Eigen/Geometry>
#include <boost/random/sobol.hpp>
#include <numbers>
#include <numeric>
#include <set>
#include <tuple>

#include "kernels/runtime/threads.hpp"

namespace voxfit {

Eigen::MatrixXd sobol_points(std::size_t dimensions, std::size_t first, std::size_t count) {
  boost::random::sobol sequence(dimensions);
  sequence.seed(first);
  Eigen::MatrixXd points(dimensions, count);
  for (double& value : points.reshaped()) value = static_cast<double>(sequence()) * 0x1p-64;
  return points;
}

std::vector<std::span<Eigen::Index>> group_points(const Eigen::Matrix3Xd& points,
                                                  std::span<Eigen::Index> all, std::size_t most) {
  // The positions move with their numbers, since a million points do not fit the cache.
  using Placed = std::pair<std::array<double, 3>, Eigen::Index>;
  std::vector<Placed> placed;
  placed.reserve(all.size());
  for (const Eigen::Index p : all)
    placed.push_back({{points(0, p), points(1, p), points(2, p)}, p});
  std::vector<std::span<Placed>> groups{placed};
  while (groups.size() < std::min(most / 2 + 1, all.size())) {
    std::vector<std::span<Placed>> halves(2 * groups.size());
    kernels::in_parallel(groups.size(), [&](std::size_t g) {
      const std::span<Placed> group = groups[g];
      Eigen::AlignedBox3d box;
      for (const Placed& own : group) box.extend(Eigen::Vector3d::Map(own.first.data()));
      Eigen::Index axis = 0;
      box.sizes().maxCoeff(&axis);
      const std::size_t half = group.size() / 2;
      std::nth_element(group.begin(), group.begin() + static_cast<std::ptrdiff_t>(half),
                       group.end(), [axis](const Placed& a, const Placed& b) {
                         return a.first[axis] != b.first[axis] ? a.first[axis] < b.first[axis]
                                                               : a.first < b.first;
                       });
      halves[2 * g] = group.first(half);
      halves[2 * g + 1] = group.subspan(half);
    });
    std::erase_if(halves, [](std::span<Placed> half) { return half.empty(); });
    groups = std::move(halves);
  }
  std::ranges::transform(placed, all.begin(), &Placed::second);
  std::vector<std::span<Eigen::Index>> numbers;
  numbers.reserve(groups.size());
  for (const std::span<Placed> group : groups)
    numbers.push_back(all.subspan(group.data() - placed.data(), group.size()));
  return numbers;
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
