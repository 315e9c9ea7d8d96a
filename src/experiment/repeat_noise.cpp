#include "src/experiment/repeat_noise.hpp"

#include <numbers>

#include "fem/dense/algebra.hpp"
#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A gradient takes four of each component's values, and sigma is then known to a seventh.
constexpr Index fewest_repeat_points = 30;
constexpr Index fewest_in_a_layer = 10;
/// In standard errors. Chance passes this once in a thousand tables, over all parts that are
/// tested.
constexpr double systematic_errors = 4;
/// In sigmas: a point beyond this is wild, and weighs ever less.
constexpr double wild_repeat_errors = 4.5;
constexpr int reweighing_rounds = 6;
/// Enough blocks to know the variance of their means to a fifth.
constexpr double most_noise_blocks = 64;

/// The table's points, with values that have no rigid motion.
struct Repeat {
  Cloud cloud;
  VectorXd factors;         ///< each point's noise over sigma
  std::vector<Index> axes;  ///< those along which the points spread

  double dimensions() const { return std::max(static_cast<double>(axes.size()), 1.0); }
};

Repeat place_repeat(const Table& table, const Specimen& specimen, MeasuredSpec spec,
                    const Measurement& loaded) {
  const fem::Mesh& mesh = specimen.mesh;
  spec.file = spec.noise.value();
  spec.window_fit = loaded.sampler.fits_affine() ? WindowFit::affine : WindowFit::mean;
  spec.sigma.reset();
  spec.rigid_motion = true;
  spec.loss = Loss::huber;
  Measurement measurement = place_measurement(spec, table, {}, mesh, specimen.frame);
  if (measurement.used.components != loaded.used.components) {
    throw InputError("{}: as 'noise', it must have the same components as the load's own table",
                     spec.file.string());
  }
  if (measurement.size() < fewest_repeat_points) {
    throw InputError("{}: only {} of its points lie in the specimen, and the noise needs {}",
                     spec.file.string(), measurement.size(), fewest_repeat_points);
  }
  Repeat repeat{measurement.used, measurement.noise_factors, {}};
  if (repeat.factors.size() == 0) repeat.factors.setOnes(repeat.cloud.size());
  const Observation observation(spec, std::move(measurement), mesh, {}, 0);
  const Whitening whitening = observation.whitening_at(VectorXd::Zero(observation.size()));
  repeat.cloud.values.reshaped() = whitening.target.cwiseQuotient(whitening.weights);

  const Eigen::Vector3d sizes = box_of(repeat.cloud.positions).sizes();
  for (Index axis = 0; axis < 3; ++axis) {
    const bool across = repeat.cloud.surface && repeat.cloud.surface->axis == axis;
    if (!across && sizes(axis) > mesh.spacing[axis]) repeat.axes.push_back(axis);
  }
  return repeat;
}

/// The planes of a grid, or slabs where the points are on none. Offsets are left at zero.
std::vector<LayerOffsets> find_layers(const Repeat& repeat) {
  std::vector<LayerOffsets> all;
  const Index most = repeat.cloud.size() / fewest_in_a_layer;
  for (const Index axis : repeat.axes) {
    VectorXd sorted = repeat.cloud.positions.row(axis);
    std::sort(sorted.begin(), sorted.end());
    const double low = sorted(0);
    const double size = sorted(sorted.size() - 1) - low;
    const auto same = [&](double a, double b) { return b - a < 1e-6 * size; };
    VectorXd places = sorted;
    places.conservativeResize(std::unique(places.begin(), places.end(), same) - places.begin());
    if (static_cast<Index>(places.size()) > most) {
      const double across =
          std::pow(static_cast<double>(repeat.cloud.size()), 1 / repeat.dimensions());
      const Index slabs = std::min(most, static_cast<Index>(across));
      const double half = size / static_cast<double>(2 * slabs);
      places = VectorXd::LinSpaced(slabs, low + half, low + size - half);
    }
    // Two layers' offsets are a gradient.
    if (places.size() > 2)
      all.push_back({axis, places, MatrixXd::Zero(repeat.cloud.values.rows(), places.size())});
  }
  return all;
}

/// A least-squares fit of the gradient, and then of the layers to what it leaves.
struct Decomposition {
  RepeatNoise noise;
  VectorXd weights;                     ///< of the points
  Eigen::Vector3d gradient_variances;   ///< of its columns, for independent noise of 1
  std::vector<VectorXd> layer_weights;  ///< the sums of their points'
  MatrixXd rest;
};

Decomposition decompose(const Repeat& repeat, std::vector<LayerOffsets> layers,
                        const VectorXd& weights) {
  const Cloud& cloud = repeat.cloud;
  Decomposition parts{{}, weights, {}, {}, {}};
  parts.noise.centre = cloud.positions * weights / weights.sum();
  MatrixXd arms = MatrixXd::Zero(3, cloud.size());
  for (const Index axis : repeat.axes)
    arms.row(axis) = cloud.positions.row(axis).array() - parts.noise.centre(axis);
  const MatrixXd weighted = arms * weights.asDiagonal();
  const MatrixXd inverse = dense::invert_semidefinite(dense::times_transposed(weighted, arms));
  const MatrixXd slopes = dense::times(dense::times_transposed(cloud.values, weighted), inverse);
  parts.noise.gradient = dense::times(cloud.directions, slopes);
  parts.gradient_variances = inverse.diagonal();
  parts.rest = cloud.values - dense::times(slopes, arms);
  parts.rest.colwise() -= VectorXd(parts.rest * weights / weights.sum());

  for (LayerOffsets& own : layers) {
    VectorXd& sums =
        parts.layer_weights.emplace_back(VectorXd::Constant(own.places.size(), 1e-100));
    for (Index p = 0; p < cloud.size(); ++p) {
      const Index layer = own.nearest(cloud.positions(own.axis, p));
      own.offsets.col(layer) += weights(p) * parts.rest.col(p);
      sums(layer) += weights(p);
    }
    own.offsets.array().rowwise() /= sums.transpose().array();
    for (Index p = 0; p < cloud.size(); ++p)
      parts.rest.col(p) -= own.offsets.col(own.nearest(cloud.positions(own.axis, p)));
  }
  parts.noise.layers = std::move(layers);
  return parts;
}

/// Weighs wild points down, and finds both sigmas without them.
Decomposition decompose_robustly(const Repeat& repeat) {
  const std::vector<LayerOffsets> layers = find_layers(repeat);
  const VectorXd per_factor = repeat.factors.cwiseInverse();
  Eigen::ArrayXd wildness = Eigen::ArrayXd::Ones(repeat.cloud.size());
  Decomposition parts;
  for (int round = 0; round < reweighing_rounds; ++round) {
    parts = decompose(repeat, layers, (per_factor.array() / wildness).square());
    wildness.setOnes();
    for (const auto& row : parts.rest.rowwise()) {
      const VectorXd normal = row.transpose().cwiseProduct(per_factor);
      wildness =
          wildness.max(normal.array().abs() / (wild_repeat_errors * robust_sigma(normal) + 1e-100));
    }
  }
  const VectorXd tame = (wildness > 1).select(0, per_factor.array());
  const auto count = static_cast<double>((wildness <= 1).count());
  double freedom = count - 1 - repeat.dimensions();
  for (const LayerOffsets& own : layers) freedom -= static_cast<double>(own.places.size() - 2);
  parts.noise.points = repeat.cloud.size();
  parts.noise.sigma =
      (repeat.cloud.values * tame.asDiagonal()).rowwise().norm() / std::sqrt(count - 2);
  parts.noise.random =
      (parts.rest * tame.asDiagonal()).rowwise().norm() / std::sqrt(std::max(freedom, 1.0));
  return parts;
}

/// How many points share their noise, and so how many times the variance of a mean over many
/// exceeds that for independent ones. It is the larger of what the windows' overlap predicts and
/// what the means of blocks show.
double points_sharing_noise(const Repeat& repeat, const Decomposition& parts, double window) {
  const Eigen::AlignedBox3d box = box_of(repeat.cloud.positions);
  const auto count = static_cast<double>(repeat.cloud.size());
  const double across =
      std::floor(std::pow(std::min(most_noise_blocks, count / 3), 1 / repeat.dimensions()) + 1e-6);
  double overlapping = count;
  Eigen::ArrayXd blocks = Eigen::ArrayXd::Zero(repeat.cloud.size());
  for (const Index axis : repeat.axes) {
    const double size = box.sizes()(axis);
    overlapping *= std::min(window / size, 1.0);
    const Eigen::ArrayXd place = repeat.cloud.positions.row(axis).array() - box.min()(axis);
    blocks = across * blocks + (across * place / size).floor().min(across - 1);
  }
  const double total = std::pow(across, repeat.dimensions());
  MatrixXd sums = MatrixXd::Zero(parts.rest.rows(), static_cast<Index>(total));
  for (Index p = 0; p < repeat.cloud.size(); ++p) {
    sums.col(static_cast<Index>(blocks(p))) +=
        parts.weights(p) * parts.rest.col(p).cwiseQuotient(parts.noise.random.cwiseMax(1e-100));
  }
  // The layers have taken the blocks' means along each axis.
  const double freedom = std::max(total - 1 - repeat.dimensions() * (across - 1), 1.0);
  const double shown = sums.squaredNorm() / static_cast<double>(sums.rows()) / parts.weights.sum();
  return std::max({1.0, overlapping, shown * total / freedom});
}

void keep_significant_strains(const Repeat& repeat, double sharing, Decomposition& parts) {
  const Eigen::Vector3d by_axis =
      repeat.cloud.directions.cwiseAbs2() * parts.noise.random.cwiseAbs2();
  const Eigen::Matrix3d variances = sharing * by_axis * parts.gradient_variances.transpose();
  const Eigen::Array33d errors = (variances + variances.transpose()).cwiseSqrt() / 2;
  // An entry of the diagonal is one estimate, and not the mean of two.
  const Eigen::Array33d widened =
      errors * (1 + (std::numbers::sqrt2 - 1) * Eigen::Matrix3d::Identity().array());
  const Eigen::Array33d strain = parts.noise.false_strain().cwiseAbs();
  parts.noise.gradient = (strain > systematic_errors * widened).select(parts.noise.gradient, 0);
}

void keep_significant_layers(const Repeat& repeat, double sharing, Decomposition& parts) {
  const double along = std::pow(sharing, 1 / repeat.dimensions());
  for (Index i = 0; i < parts.noise.layers.size(); ++i) {
    MatrixXd& offsets = parts.noise.layers[i].offsets;
    const auto freedom = static_cast<double>(offsets.cols() - 2);
    // The cube root of chi2 over its degrees of freedom is nearly normal (Wilson and Hilferty).
    const double most = std::pow(1 + systematic_errors * std::sqrt(2 * along / (9 * freedom)), 3);
    for (Eigen::Index c = 0; c < offsets.rows(); ++c) {
      const double variance = std::pow(parts.noise.random(c), 2) * sharing / along;
      const double squares = offsets.row(c).cwiseAbs2().dot(parts.layer_weights[i]);
      if (!(squares > most * freedom * variance)) offsets.row(c).setZero();
    }
  }
  std::erase_if(parts.noise.layers, [](const LayerOffsets& own) { return own.rms() == 0; });
}

}  // namespace

Index LayerOffsets::nearest(double place) const {
  const Index above =
      std::lower_bound(places.begin() + 1, places.end() - 1, place) - places.begin();
  return place - places(above - 1) < places(above) - place ? above - 1 : above;
}

VectorXd RepeatNoise::systematic_at(const Cloud& cloud) const {
  if (layers.empty() && gradient.norm() == 0) return {};
  MatrixXd values = dense::times(dense::transposed_times(cloud.directions, gradient),
                                 cloud.positions.colwise() - centre);
  for (const LayerOffsets& own : layers) {
    for (Index p = 0; p < cloud.size(); ++p)
      values.col(p) += own.offsets.col(own.nearest(cloud.positions(own.axis, p)));
  }
  return values.reshaped();
}

void take_noise_from(const Table& table, const Specimen& specimen, MeasuredSpec& spec,
                     Measurement& measurement) {
  const Repeat repeat = place_repeat(table, specimen, spec, measurement);
  Decomposition parts = decompose_robustly(repeat);
  const VectorXd& sigma = parts.noise.sigma;
  // No instrument resolves a billionth of a voxel, so less than that is rounding.
  if (!(sigma.minCoeff() > 1e-9 * specimen.mesh.voxel_length())) {
    throw InputError("{}: has a component without any noise; 'noise' needs two separate scans",
                     spec.noise.value().string());
  }
  const double sharing = points_sharing_noise(repeat, parts, spec.window);
  keep_significant_strains(repeat, sharing, parts);
  keep_significant_layers(repeat, sharing, parts);
  if (!spec.sigma) {
    Eigen::Vector3d all = Eigen::Vector3d::Constant(sigma.mean());
    all(repeat.cloud.components) = sigma;
    spec.sigma = to_point(all);
  }
  measurement.noise = std::make_shared<const RepeatNoise>(std::move(parts.noise));
}

double systematic_share(const Observation& observation) {
  if (observation.systematic().size() == 0) return 0;
  const Whitening whitening = observation.whitening_at(VectorXd::Zero(observation.size()));
  return whitening.whiten(observation.systematic()).norm() / whitening.target.norm();
}

}  // namespace voxfit
