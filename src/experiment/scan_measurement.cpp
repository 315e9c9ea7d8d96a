#include "src/experiment/scan_measurement.hpp"

#include <Eigen/Cholesky>

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// A block with less of the usual one's information holds only noise.
constexpr double least_information_share = 0.03;
/// Up to this many times the usual residual is chance. A block with more has a crack, a ring or
/// something that moved otherwise in it, and counts that much less.
constexpr double most_sound_residual = 1.5;

/// Weighs blocks so that the usual one's sigma is in mm.
class BlockWeighing {
 public:
  explicit BlockWeighing(const std::vector<GreyBlock>& blocks)
      : information_(median(Eigen::VectorXd::NullaryExpr(
            blocks.size(), [&](Index b) { return blocks[b].information.trace() / 3; }))),
        residual_(median(Eigen::VectorXd::NullaryExpr(
            blocks.size(), [&](Index b) { return blocks[b].residual; }))) {}

  bool tells(const GreyBlock& block) const {
    return block.information.trace() / 3 > least_information_share * information_;
  }

  Eigen::Matrix3d shape_of(const GreyBlock& block) const {
    const double excess =
        std::max(block.residual / (most_sound_residual * residual_ + 1e-100), 1.0);
    return Eigen::Matrix3d((block.information / information_).llt().matrixU()) / excess;
  }

 private:
  double information_;
  double residual_;
};

/// Of the values of two scans without load, beyond their false strain.
double sigma_of(const Dvc& repeat) {
  const BlockWeighing weighing(repeat.greys.blocks);
  const Eigen::Vector3d centre = repeat.tracks().first.rowwise().mean();
  std::vector<double> values;
  for (const GreyBlock& block : repeat.greys.blocks) {
    if (!weighing.tells(block)) continue;
    const Eigen::Vector3d alike =
        weighing.shape_of(block) * (block.value - repeat.mean_strain * (block.position - centre));
    values.insert(values.end(), alike.begin(), alike.end());
  }
  return robust_sigma(Eigen::VectorXd::Map(values.data(), std::ssize(values)));
}

}  // namespace

Table table_of(const Dvc& dvc, const Frame& frame) {
  Table table{std::vector<std::vector<double>>(column_keys.size()), {}, true};
  for (const DvcPoint& point : dvc.points) {
    const Eigen::Vector3d position = frame.to_physical(to_point(point.position));
    const Eigen::Vector3d displacement = frame.axes * point.displacement;
    for (Index c = 0; c < 3; ++c) {
      table.columns[c].push_back(position(c));
      table.columns[3 + c].push_back(displacement(c));
    }
    table.lines.push_back(table.lines.size() + 1);
  }
  return table;
}

Eigen::VectorXd noise_factors_of(const Dvc& dvc, const Cloud& points) {
  const double usual = dvc.median_of(&DvcPoint::error) + 1e-100;
  auto next = dvc.points.begin();
  Eigen::VectorXd factors(points.size());
  // Both are in the order of the grid.
  for (Index p = 0; p < points.size(); ++p) {
    const Eigen::Array3i indices = dvc.indices_at(points.positions.col(p));
    while ((next->indices != indices).any()) ++next;
    factors(p) = std::max(next->error / usual, 1.0);
  }
  return factors;
}

Measurement grey_measurement(Dvc& dvc, const Dvc* repeat) {
  std::vector<GreyBlock>& blocks = dvc.greys.blocks;
  const BlockWeighing weighing(blocks);
  const auto count =
      std::ranges::count_if(blocks, [&](const GreyBlock& block) { return weighing.tells(block); });
  Measurement measurement;
  Cloud& used = measurement.used = {{0, 1, 2},
                                    Eigen::Matrix3d::Identity(),
                                    Eigen::Matrix3Xd(3, count),
                                    Eigen::MatrixXd(3, count),
                                    {}};
  std::vector<Eigen::Matrix3d> shapes;
  std::vector<std::vector<fem::NodalWeight>> weights;
  for (GreyBlock& block : blocks) {
    std::vector<fem::NodalWeight> own = std::move(block.weights);
    if (!weighing.tells(block)) continue;
    used.positions.col(shapes.size()) = block.position;
    used.values.col(shapes.size()) = dvc.rigid * (block.position + block.value) - block.position;
    shapes.emplace_back(weighing.shape_of(block) * dvc.rigid.linear().transpose());
    weights.push_back(std::move(own));
  }
  measurement.sampler = {std::move(weights), used.positions};
  measurement.shapes = NoiseShapes(std::move(shapes));
  measurement.beyond_crop = measurement.missed = used.subset({});
  if (repeat != nullptr) measurement.least_sigma = sigma_of(*repeat);
  return measurement;
}

}  // namespace voxfit
