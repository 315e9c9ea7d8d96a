#include "src/maps/noise_probes.hpp"

#include <numeric>
#include <random>

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// Of each load. A block is then about an eighth of the specimen across.
constexpr Index sign_blocks = 512;

double random_sign(std::mt19937& bits) { return (bits() & 1) != 0 ? 1 : -1; }

}  // namespace

Eigen::MatrixXd white_probes(const MapSetting& setting, Index count) {
  std::mt19937 bits;
  Eigen::MatrixXd probes(setting.rows(), count);
  for (double& value : probes.reshaped()) value = random_sign(bits);
  return probes;
}

Eigen::MatrixXd residual_probes(const MapSetting& setting, const Eigen::VectorXd& residuals,
                                Index count) {
  Eigen::MatrixXd probes = white_probes(setting, count);
  std::mt19937 bits(1);
  for (const MapSetting::Load& load : setting.loads()) {
    const Cloud& points = setting.problem().experiments[load.number].observation->points();
    if (points.size() == 0) continue;
    const Eigen::Index width = points.values.rows();
    const auto own = residuals.segment(load.first_row, points.values.size());
    auto rows = probes.middleRows(load.first_row, own.size());
    rows *= std::sqrt(std::max(1 - own.squaredNorm() / static_cast<double>(own.size()), 0.0));
    std::vector<Eigen::Index> order(points.size());
    std::iota(order.begin(), order.end(), 0);
    for (const auto block : group_points(points.positions, order, sign_blocks)) {
      for (Index j = 0; j < count; ++j) {
        const double sign = random_sign(bits);
        for (const Eigen::Index p : block)
          rows.col(j).segment(width * p, width) += sign * own.segment(width * p, width);
      }
    }
  }
  return probes;
}

}  // namespace voxfit
