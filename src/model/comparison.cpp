#include "src/model/comparison.hpp"

#include <Eigen/Geometry>
#include <Eigen/QR>

#include "src/errors.hpp"

namespace voxfit {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// An estimated sigma is at least this share of the displacements, since no solve can confirm a
/// misfit to noise-free data.
constexpr double least_relative_noise = 1e-5;

/// Translations along the measured components, and rotations within their planes: a tilt out of
/// them would mimic strain.
MatrixXd rigid_motions(const Measurement& measurement, const fem::Mesh& mesh) {
  const Index components = measurement.components.size();
  const Index count = measurement.locations.size();
  Eigen::Matrix3Xd points(3, count);
  for (Index p = 0; p < count; ++p)
    points.col(p) = to_vector(position(mesh, measurement.locations[p]));
  points.colwise() -= Eigen::Vector3d(points.rowwise().mean());
  points /= std::max(points.cwiseAbs().maxCoeff(), mesh.spacing[0]);
  const MatrixXd along = points.transpose() * measurement.directions;

  MatrixXd motions = MatrixXd::Zero(count * components, components * (components + 1) / 2);
  Index column = 0;
  for (Index a = 0; a < components; ++a) {
    motions(Eigen::seqN(a, count, components), column++).setOnes();
    for (Index b = 0; b < a; ++b, ++column) {
      motions(Eigen::seqN(a, count, components), column) = along.col(b);
      motions(Eigen::seqN(b, count, components), column) = -along.col(a);
    }
  }
  return motions;
}

/// The model says nothing about these, so they are fitted even without `rigid_motion`.
MatrixXd free_motions(const Measurement& measurement, const fem::Mesh& mesh,
                      const fem::FreeMotions& free) {
  const Index components = measurement.components.size();
  MatrixXd motions = MatrixXd::Zero(measurement.values.size(), free.count());
  for (Index p = 0; p < measurement.locations.size() && free.count() > 0; ++p) {
    const fem::Location& location = measurement.locations[p];
    for (Index k = 0; k < 8; ++k) {
      motions.middleRows(p * components, components) +=
          measurement.directions.transpose().lazyProduct(
              location.weight(k) * free.at(mesh, mesh.corner(location.element, k)));
    }
  }
  return motions * std::sqrt(static_cast<double>(mesh.node_count()));
}

}  // namespace

Comparison::Comparison(const LoadSpec& spec, Measurement measurement, const fem::Mesh& mesh,
                       const fem::Loading& loading, Index parameter_count)
    : measurement_(std::move(measurement)) {
  for (Index row = 0; row < 3 * spec.boundaries.size(); ++row) {
    const BoundarySpec& boundary = spec.boundaries[row / 3];
    if (const auto value = boundary.reaction[row % 3]) {
      reactions_.push_back({row, *value, boundary.reaction_sigma});
    }
  }
  if (measurement_.locations.empty()) return;

  const MeasuredSpec& measured = spec.measured.value();
  const Eigen::Index count = measurement_.values.size();
  sigma_ = measured.sigma.value_or(sigma_);
  weights_ = VectorXd(to_vector(sigma_)(measurement_.components).cwiseInverse())
                 .replicate(std::ssize(measurement_.locations), 1);

  const MatrixXd rigid =
      measured.rigid_motion ? rigid_motions(measurement_, mesh) : MatrixXd(count, 0);
  const MatrixXd free = free_motions(measurement_, mesh, loading.free_motions());
  motions_.resize(count, rigid.cols() + free.cols());
  motions_ << rigid, free;
  if (motions_.cols() > 0) {
    Eigen::ColPivHouseholderQR<MatrixXd> qr(weights_.asDiagonal() * motions_);
    const double threshold = 1e-9 * weights_.norm();
    const auto rank = (qr.matrixQR().diagonal().array().abs() > threshold).count();
    motions_ = qr.householderQ() * MatrixXd::Identity(count, rank);
  }

  if (measured.sigma) return;
  noise_.freedom =
      static_cast<double>(count - motions_.cols()) - static_cast<double>(parameter_count);
  if (noise_.freedom < 1) {
    throw InputError("{}: {} measured values are too few to estimate their noise; give 'sigma'",
                     measured.where, count);
  }
  noise_.floor = std::max(std::pow(least_relative_noise * measurement_.values.norm(), 2), 1e-100);
}

VectorXd Comparison::whiten(const VectorXd& values) const {
  const VectorXd weighted = weights_.cwiseProduct(values);
  return weighted - motions_ * (motions_.transpose() * weighted);
}

double Comparison::noise_scale(double squares) const {
  return noise_.freedom > 0 ? std::sqrt((squares + noise_.floor) / noise_.freedom) : 1;
}

Misfit Comparison::misfit(const fem::Mesh& mesh, const fem::Field& field,
                          const std::vector<Point>& reactions) const {
  const VectorXd sampled = measurement_.sample(mesh, field);
  const VectorXd whitened = whiten(sampled - measurement_.values);
  const double squares = whitened.squaredNorm();
  const double scale = noise_scale(squares);
  Misfit misfit{squares / (scale * scale), noise_.deviance(squares),
                weights_.cwiseProduct(sampled).norm() / scale, to_point(scale * to_vector(sigma_)),
                whitened.cwiseQuotient(weights_)};
  for (const auto& [row, value, sigma] : reactions_) {
    const double modelled = reactions[row / 3][row % 3];
    const double term = std::pow((modelled - value) / sigma, 2);
    misfit.chi2 += term;
    misfit.deviance += term;
    misfit.signal = std::hypot(misfit.signal, modelled / sigma);
  }
  return misfit;
}

}  // namespace voxfit
