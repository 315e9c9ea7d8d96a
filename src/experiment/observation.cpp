#include "src/experiment/observation.hpp"

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// An estimated sigma is at least this share of the displacements, since no solve can confirm a
/// misfit to noise-free data.
constexpr double least_relative_noise = 1e-5;
// Each loses 5% of the precision of least squares on normal noise.
constexpr double huber_scale = 1.345;
constexpr double cauchy_scale = 2.385;

/// Applies a matrix to each point's components, in every column.
MatrixXd turned(const MatrixXd& rotation, const MatrixXd& values) {
  MatrixXd result(values.rows(), values.cols());
  if (values.size() == 0) return result;
  const Eigen::Index points = values.size() / rotation.rows();
  MatrixXd::Map(result.data(), rotation.rows(), points).noalias() =
      rotation.lazyProduct(MatrixXd::Map(values.data(), rotation.rows(), points));
  return result;
}

/// A small rotation within the planes of the measured components: a tilt out of them would mimic
/// strain.
MatrixXd spin(const VectorXd& angles, Eigen::Index components) {
  MatrixXd lower = MatrixXd::Zero(components, components);
  for (Eigen::Index a = 0, next = 0; a < components; ++a) {
    for (Eigen::Index b = 0; b < a && next < angles.size(); ++b) lower(a, b) = angles(next++);
  }
  return lower - lower.transpose();
}

/// The model says nothing about these, so they are fitted even without `rigid_motion`.
MatrixXd sampled_free_motions(const Measurement& measurement, const fem::Mesh& mesh,
                              const fem::FreeMotions& free) {
  MatrixXd motions(measurement.used.values.size(), free.count());
  for (Index m = 0; m < free.count(); ++m)
    motions.col(m) = measurement.sample(mesh, free.field(mesh, m)).reshaped();
  return motions * std::sqrt(static_cast<double>(mesh.node_count()));
}

}  // namespace

MatrixXd Weighing::whiten(const MatrixXd& samples) const {
  MatrixXd weighted = weights.asDiagonal() * turned(rotation, samples);
  weighted -= motions * (motions.transpose() * weighted);
  return weighted;
}

VectorXd Weighing::unwhiten(const VectorXd& values) const {
  return turned(rotation.transpose(),
                weights.cwiseProduct(values - motions * (motions.transpose() * values)));
}

double Weighing::noise_scale(double squares) const {
  return noise.freedom > 0 ? std::sqrt((squares + noise.floor) / noise.freedom) : 1;
}

Comparison::Comparison(const LoadSpec& spec, Measurement measurement, const fem::Mesh& mesh,
                       const fem::Loading& loading, Index parameter_count)
    : measurement_(std::move(measurement)) {
  for (Index row = 0; row < 3 * spec.boundaries.size(); ++row) {
    const BoundarySpec& boundary = spec.boundaries[row / 3];
    if (const auto value = boundary.reaction[row % 3])
      reactions_.push_back({row, *value, boundary.reaction_sigma});
  }
  if (measurement_.size() == 0) return;

  const MeasuredSpec& measured = spec.measured.value();
  const Cloud& used = measurement_.used;
  const Eigen::Index components = used.values.rows();
  const Eigen::Index count = used.values.size();
  loss_ = measured.loss;
  sigma_ = measured.sigma;
  inverse_sigmas_ =
      VectorXd(to_vector(sigma_.value_or(Point{1, 1, 1}))(used.components).cwiseInverse())
          .replicate(used.values.cols(), 1);
  points_ = used.directions.transpose() * measurement_.sampler.centroids();
  points_.colwise() -= VectorXd(points_.rowwise().mean());
  radius_ = std::max(points_.cwiseAbs().maxCoeff(), mesh.spacing[0]);

  rotations_ = measured.rigid_motion ? components * (components - 1) / 2 : 0;
  MatrixXd rigid(count, measured.rigid_motion ? rotations_ + components : 0);
  for (Index r = 0; r < rotations_; ++r)
    rigid.col(r) = (spin(VectorXd::Unit(rotations_, r), components) * points_ / radius_).reshaped();
  if (measured.rigid_motion)
    rigid.rightCols(components) =
        MatrixXd::Identity(components, components).replicate(used.values.cols(), 1);
  const double size = std::sqrt(static_cast<double>(count));
  const MatrixXd spanned = orthonormal_basis(rigid, 1e-9 * size);
  MatrixXd free = sampled_free_motions(measurement_, mesh, loading.free_motions());
  free = size * orthonormal_basis(free - spanned * (spanned.transpose() * free), 1e-7 * size);
  motions_.resize(count, rigid.cols() + free.cols());
  motions_ << rigid, free;

  if (sigma_) return;
  noise_.freedom = static_cast<double>(count - spanned.cols() - free.cols()) -
                   static_cast<double>(parameter_count);
  if (noise_.freedom < 1) {
    throw InputError("{}: {} measured values are too few to estimate their noise; give 'sigma'",
                     measured.where, count);
  }
  // A shift between the scans is no signal.
  const VectorXd signal =
      used.values.reshaped() - spanned * (spanned.transpose() * used.values.reshaped());
  noise_.floor = std::max(
      std::pow(least_relative_noise * std::max(signal.norm(), 1e-3 * used.values.norm()), 2),
      1e-100);
}

Weighing Comparison::unweighed() const {
  const Eigen::Index components = measurement_.used.values.rows();
  return {.rotation = MatrixXd::Identity(components, components),
          .weights = inverse_sigmas_,
          .motions = {},
          .target = {},
          .noise = loss_ == Loss::squared ? noise_ : kernels::NoiseModel{0, 0},
          .trust = VectorXd::Ones(value_count())};
}

std::pair<VectorXd, MatrixXd> Comparison::fit_motion(const VectorXd& samples,
                                                     Weighing& weighing) const {
  const MatrixXd& rotation = weighing.rotation;
  const MatrixXd motions = weighing.weights.asDiagonal() * turned(rotation, motions_);
  weighing.motions = orthonormal_basis(motions, 1e-9 * weighing.weights.norm());
  const VectorXd unturned = (measurement_.used.values + points_ - rotation * points_).reshaped();
  const VectorXd weighted = weighing.weights.cwiseProduct(unturned);
  weighing.target = weighted - weighing.motions * (weighing.motions.transpose() * weighted);

  const VectorXd apart = turned(rotation, samples) - unturned;
  // The damping leaves alone a rotation about the line that all points lie on.
  MatrixXd normal = motions.transpose() * motions;
  normal.diagonal().array() += 1e-14 * normal.trace();
  const VectorXd amounts =
      -normal.ldlt().solve(motions.transpose() * weighing.weights.cwiseProduct(apart));
  // Cayley's transform makes a rotation of a small one.
  const MatrixXd half = spin(amounts.head(rotations_) / (2 * radius_), rotation.rows());
  const MatrixXd identity = MatrixXd::Identity(half.rows(), half.cols());
  return {apart + turned(rotation, motions_ * amounts),
          (identity - half).inverse() * (identity + half)};
}

void Comparison::distrust_outliers(const VectorXd& residuals, Weighing& weighing) const {
  const VectorXd normal = inverse_sigmas_.cwiseProduct(residuals);
  const double spread = robust_sigma(normal);
  if (!sigma_) weighing.scale = std::max(spread, std::sqrt(noise_.floor / noise_.freedom));
  // Far from the answer, a given sigma would make an outlier of every point.
  const Eigen::ArrayXd size = normal.array().abs() / std::max(weighing.scale, spread / 2);
  if (loss_ == Loss::huber) weighing.trust = (huber_scale / size.max(huber_scale));
  if (loss_ == Loss::cauchy) weighing.trust = 1 / (1 + (size / cauchy_scale).square());
  weighing.weights = inverse_sigmas_.cwiseProduct(weighing.trust.cwiseSqrt()) / weighing.scale;
}

Weighing Comparison::weigh(const VectorXd& samples, Weighing start) const {
  Weighing weighing = std::move(start);
  if (measurement_.size() == 0) return weighing;
  VectorXd last;
  for (int step = 0;; ++step) {
    auto [residuals, turn] = fit_motion(samples, weighing);
    const double scale = weighing.noise_scale(residuals.squaredNorm());
    const bool linear = rotations_ == 0 && loss_ == Loss::squared;
    if (linear || step == 200 ||
        (step > 0 && weighing.weights.cwiseProduct(residuals - last).norm() < 1e-3 * scale))
      return weighing;
    weighing.rotation *= turn;
    if (loss_ != Loss::squared) distrust_outliers(residuals, weighing);
    last = std::move(residuals);
  }
}

VectorXd Comparison::reaction_residuals(const std::vector<Point>& reactions) const {
  return VectorXd::NullaryExpr(reactions_.size(), [&](Index r) {
    const auto& [row, value, sigma] = reactions_[r];
    return (reactions[row / 3][row % 3] - value) / sigma;
  });
}

Misfit Comparison::misfit(const fem::Mesh& mesh, const fem::Field& field,
                          const std::vector<Point>& reactions) const {
  Misfit misfit;
  if (measurement_.size() > 0) {
    misfit.samples = sample(mesh, field);
    const Weighing weighing = weigh(misfit.samples);
    const VectorXd whitened = weighing.residuals(misfit.samples);
    const double scale = weighing.scale * weighing.noise_scale(whitened.squaredNorm());
    misfit.residuals = whitened.cwiseQuotient(weighing.weights);
    misfit.trust = weighing.trust;
    misfit.sigma = to_point(scale * to_vector(sigma_.value_or(Point{1, 1, 1})));
    const VectorXd normal = inverse_sigmas_.cwiseProduct(misfit.residuals) / scale;
    misfit.chi2 = normal.squaredNorm();
    misfit.level = loss_ == Loss::squared
                       ? std::sqrt(misfit.chi2 / static_cast<double>(normal.size()))
                       : robust_sigma(normal);
    misfit.signal = inverse_sigmas_.cwiseProduct(misfit.samples).norm() / scale;
  }
  misfit.chi2 += reaction_residuals(reactions).squaredNorm();
  for (const auto& [row, value, sigma] : reactions_)
    misfit.signal = std::hypot(misfit.signal, reactions[row / 3][row % 3] / sigma);
  return misfit;
}

}  // namespace voxfit
