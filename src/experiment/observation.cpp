#include "src/experiment/observation.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"
#include "src/experiment/repeat_noise.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// An estimated sigma is at least this share of the displacements, since no solve can confirm a
/// misfit to noise-free data.
constexpr double least_relative_noise = 1e-5;
// With these scales in units of sigma, each robust loss loses 5% of the precision of least squares
// on normal noise.
constexpr double huber_scale = 1.345;
constexpr double cauchy_scale = 2.385;

/// A small rotation within the planes of the measured components: a tilt out of them would mimic
/// strain.
MatrixXd spin(const VectorXd& angles, Eigen::Index components) {
  MatrixXd lower = MatrixXd::Zero(components, components);
  for (Eigen::Index a = 0, next = 0; a < components; ++a) {
    for (Eigen::Index b = 0; b < a && next < angles.size(); ++b) lower(a, b) = angles(next++);
  }
  return lower - lower.transpose();
}

/// The motions that the supports leave free. The model says nothing about their amounts, so they
/// are fitted even without `rigid_motion`.
MatrixXd sampled_free_motions(const Measurement& measurement, const fem::Mesh& mesh,
                              const fem::FreeMotions& free) {
  MatrixXd motions(measurement.used.values.size(), free.count());
  for (Index m = 0; m < free.count(); ++m)
    motions.col(m) = measurement.sample(mesh, free.field(mesh, m)).reshaped();
  return motions * std::sqrt(static_cast<double>(mesh.comm().count(mesh.node_count())));
}

}  // namespace

Observation::Observation(const MeasuredSpec& spec, Measurement measurement, const fem::Mesh& mesh,
                         const fem::FreeMotions& free_motions, Index parameter_count)
    : measurement_(std::move(measurement)), loss_(spec.loss), sigma_(spec.sigma) {
  const Cloud& used = measurement_.used;
  const Eigen::Index components = used.values.rows();
  const Eigen::Index count = used.values.size();

  inverse_sigmas_ =
      VectorXd(to_vector(sigma_.value_or(Point{1, 1, 1}))(used.components).cwiseInverse())
          .replicate(used.values.cols(), 1);
  for (Eigen::Index p = 0; p < measurement_.noise_factors.size(); ++p)
    inverse_sigmas_.segment(p * components, components) /= measurement_.noise_factors(p);
  if (measurement_.noise)
    systematic_ = measurement_.noise->systematic_at(used.moved(measurement_.offset.inverse()));
  points_ = dense::transposed_times(used.directions, measurement_.centroids());
  points_.colwise() -= VectorXd(points_.rowwise().mean());
  radius_ = std::max(points_.cwiseAbs().maxCoeff(), mesh.spacing[0]);

  rotations_ = spec.rigid_motion ? components * (components - 1) / 2 : 0;
  MatrixXd rigid(count, spec.rigid_motion ? rotations_ + components : 0);
  for (Index r = 0; r < rotations_; ++r)
    rigid.col(r) =
        dense::times(spin(VectorXd::Unit(rotations_, r), components), points_).reshaped() / radius_;
  if (spec.rigid_motion)
    rigid.rightCols(components) =
        MatrixXd::Identity(components, components).replicate(used.values.cols(), 1);
  const double length = std::sqrt(static_cast<double>(count));
  const MatrixXd spanned = dense::orthonormal_basis(rigid, 1e-9 * length);
  MatrixXd free = sampled_free_motions(measurement_, mesh, free_motions);
  dense::project_out(spanned, free);
  free = length * dense::orthonormal_basis(free, 1e-7 * length);
  motions_.resize(count, rigid.cols() + free.cols());
  motions_ << rigid, free;

  if (sigma_) return;
  noise_.freedom = static_cast<double>(count - spanned.cols() - free.cols()) -
                   static_cast<double>(parameter_count);
  if (noise_.freedom < 1) {
    throw InputError("{}: {} measured values are too few to estimate their noise; give 'sigma'",
                     spec.where, count);
  }
  // A shift between the scans is no signal.
  VectorXd signal = used.values.reshaped();
  dense::project_out(spanned, signal);
  noise_.floor = std::max(
      std::pow(least_relative_noise * std::max(signal.norm(), 1e-3 * used.values.norm()), 2),
      noise_.freedom * measurement_.least_sigma * measurement_.least_sigma + 1e-100);
}

fem::Field Observation::adjoint_source(const fem::Mesh& mesh, const VectorXd& weights) const {
  const Cloud& used = measurement_.used;
  const Eigen::Matrix3Xd forces =
      dense::times(used.directions, weights.reshaped(used.values.rows(), Eigen::AutoSize));
  return measurement_.sampler.spread(
      mesh, measurement_.pools ? measurement_.pools->spread(forces) : forces);
}

Whitening Observation::first_whitening() const {
  const Eigen::Index components = measurement_.used.values.rows();
  return {.rotation = MatrixXd::Identity(components, components),
          .weights = inverse_sigmas_,
          .motions = {},
          .target = {},
          .noise = loss_ == Loss::squared ? noise_ : kernels::NoiseModel{0, 0},
          .robust_weights = VectorXd::Ones(size()),
          .shapes = measurement_.shapes};
}

VectorXd Observation::unturned_values(const MatrixXd& rotation) const {
  return (measurement_.used.values + points_ - dense::times(rotation, points_)).reshaped();
}

void Observation::eliminate_motions(Whitening& whitening) const {
  whitening.motions = dense::orthonormal_basis(
      whitening.weigh(turned(whitening.rotation, motions_)), 1e-9 * whitening.weights.norm());
  whitening.target = whitening.weigh(unturned_values(whitening.rotation));
  dense::project_out(whitening.motions, whitening.target);
}

std::pair<VectorXd, MatrixXd> Observation::fit_motion(const VectorXd& samples,
                                                      const Whitening& whitening) const {
  const MatrixXd& rotation = whitening.rotation;
  const MatrixXd motions = whitening.weigh(turned(rotation, motions_));
  const VectorXd apart = turned(rotation, samples) - unturned_values(rotation);
  // The damping leaves alone a rotation about the line that all points lie on.
  MatrixXd normal = dense::transposed_times(motions, motions);
  normal.diagonal().array() += 1e-14 * normal.trace();
  const VectorXd weighted = whitening.weigh(apart);
  const VectorXd amounts = -dense::solve(normal, motions.transpose() * weighted);
  // Cayley's transform makes a rotation of a small one.
  const MatrixXd half = spin(amounts.head(rotations_) / (2 * radius_), rotation.rows());
  const MatrixXd identity = MatrixXd::Identity(half.rows(), half.cols());
  return {apart + turned(rotation, VectorXd(motions_ * amounts)),
          dense::times(dense::inverse(identity - half), identity + half)};
}

void Observation::weigh_down_outliers(const VectorXd& residuals, Whitening& whitening) const {
  const VectorXd normal = inverse_sigmas_.cwiseProduct(whitening.shapes.apply(residuals));
  const double spread = robust_sigma(normal);
  if (!sigma_) whitening.scale = std::max(spread, std::sqrt(noise_.floor / noise_.freedom));
  // Far from the answer, a given sigma would make an outlier of every point.
  const Eigen::ArrayXd errors = normal.array().abs() / std::max(whitening.scale, spread / 2);
  if (loss_ == Loss::huber) whitening.robust_weights = (huber_scale / errors.max(huber_scale));
  if (loss_ == Loss::cauchy) whitening.robust_weights = 1 / (1 + (errors / cauchy_scale).square());
  whitening.weights =
      inverse_sigmas_.cwiseProduct(whitening.robust_weights.cwiseSqrt()) / whitening.scale;
}

Whitening Observation::whitening_at(const VectorXd& samples, Whitening start) const {
  Whitening whitening = std::move(start);
  if (measurement_.size() == 0) return whitening;
  const bool linear = rotations_ == 0 && loss_ == Loss::squared;
  VectorXd last;
  for (int step = 0; step < 200 && !linear; ++step) {
    auto [residuals, turn] = fit_motion(samples, whitening);
    const double scale = whitening.noise_scale(residuals.squaredNorm());
    if (step > 0 && whitening.weigh(residuals - last).norm() < 1e-3 * scale) break;
    whitening.rotation = dense::times(whitening.rotation, turn);
    if (loss_ != Loss::squared) weigh_down_outliers(residuals, whitening);
    last = std::move(residuals);
  }
  eliminate_motions(whitening);
  return whitening;
}

Misfit Observation::misfit(VectorXd samples) const {
  Misfit misfit;
  if (size() == 0) return misfit;
  misfit.samples = std::move(samples);
  const Whitening whitening = whitening_at(misfit.samples);
  const VectorXd whitened = whitening.residuals(misfit.samples);
  const double scale = whitening.scale * whitening.noise_scale(whitened.squaredNorm());
  const VectorXd alike = whitened.cwiseQuotient(whitening.weights);
  misfit.residuals = whitening.shapes.apply(alike, NoiseShapes::inverse);
  misfit.robust_weights = whitening.robust_weights;
  misfit.sigma = to_point(scale * to_vector(sigma_.value_or(Point{1, 1, 1})));
  const VectorXd normal = inverse_sigmas_.cwiseProduct(alike) / scale;
  misfit.chi2 = normal.squaredNorm();
  misfit.level = loss_ == Loss::squared
                     ? std::sqrt(misfit.chi2 / static_cast<double>(normal.size()))
                     : robust_sigma(normal);
  misfit.signal =
      inverse_sigmas_.cwiseProduct(whitening.shapes.apply(misfit.samples)).norm() / scale;
  return misfit;
}

Misfit Observation::unpooled_misfit(const fem::Mesh& mesh, const fem::Field& field,
                                    const Misfit& pooled) const {
  const Pools& pools = *measurement_.pools;
  const Cloud& points = pools.points();
  const Eigen::Index components = points.values.rows();
  // Components that were not measured are zero here.
  Eigen::Matrix3d along = Eigen::Matrix3d::Zero();
  along.topRows(components) = points.directions.transpose();
  Eigen::Matrix3d rotation = Eigen::Matrix3d::Identity();
  rotation.topLeftCorner(components, components) = whitening_at(pooled.samples).rotation;
  const Eigen::Vector3d sigmas = to_vector(sigma_.value_or(Point{1, 1, 1}));

  // A point misses by what its pool does, and by how it moves within the pool otherwise than
  // measured.
  const Eigen::Matrix3Xd samples = measurement_.sampler.sample(mesh, field);
  const MatrixXd means = pools.means(samples);
  Misfit misfit;
  misfit.residuals.resize(points.values.size());
  for (Index p = 0; p < points.size(); ++p) {
    const Index pool = pools.pool_of(p);
    const Eigen::Vector3d arm =
        along * (measurement_.sampler.centroids().col(p) - pools.centroids().col(pool));
    const Eigen::Vector3d moved =
        rotation * (arm + along * (samples.col(p) - means.col(pool).head<3>())) - arm;
    for (Eigen::Index c = 0; c < components; ++c) {
      const double residual = pooled.residuals(pool * components + c) + moved(c) -
                              (points.values(c, p) - measurement_.used.values(c, pool));
      misfit.residuals(p * components + c) = residual;
      misfit.chi2 += std::pow(residual / (sigmas(points.components[c]) * pools.noise_factor(p)), 2);
    }
  }
  const auto count = static_cast<double>(points.values.size());
  const double freedom = noise_.freedom + count - static_cast<double>(size());
  const double scale = sigma_ ? 1 : std::sqrt((misfit.chi2 + noise_.floor) / freedom);
  misfit.chi2 /= scale * scale;
  misfit.level = std::sqrt(misfit.chi2 / count);
  misfit.sigma = to_point(scale * sigmas);
  return misfit;
}

}  // namespace voxfit
