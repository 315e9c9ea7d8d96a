// How far a load's solution is from what was measured.
//
// Values are flat: the components of a point follow each other.
#pragma once

#include "fem/mechanics/loading.hpp"
#include "kernels/elasticity/reduced.hpp"
#include "src/experiment/measurement.hpp"

namespace voxfit {

struct MeasuredReaction {
  Index row;  ///< 3 * boundary + component
  double value;
  double sigma;
};

/// The displacements' misfit as linear least squares, near one solution. A finite rotation and a
/// robust loss make the true one nonlinear, so a fit renews this as it goes.
struct Weighing {
  Eigen::MatrixXd rotation;  ///< from the model to the measurement, among the measured components
  Eigen::VectorXd weights;   ///< 1 / sigma, and less for what a robust loss distrusts
  /// Orthonormal after the weights: the small motions that the data cannot tell from a shift.
  Eigen::MatrixXd motions;
  Eigen::VectorXd target;  ///< the measured values, whitened
  kernels::NoiseModel noise{0, 0};
  /// Each value's weight over that of a fully trusted one, from 0 to 1.
  Eigen::VectorXd trust;
  double scale = 1;  ///< a robust estimate of an unknown sigma, which `weights` includes

  /// Turns and weighs each column of a model's samples, and removes the best-fitting motions.
  Eigen::MatrixXd whiten(const Eigen::MatrixXd& samples) const;
  /// The transpose of `whiten`.
  Eigen::VectorXd unwhiten(const Eigen::VectorXd& values) const;
  Eigen::VectorXd residuals(const Eigen::VectorXd& samples) const {
    return whiten(samples) - target;
  }
  /// What residuals with this sum of squares must still be divided by to be in units of sigma.
  double noise_scale(double squares) const;
};

struct Misfit {
  double chi2 = 0;
  /// The solution's own norm in units of sigma, which turns its relative error into one of chi.
  double signal = 0;
  /// The displacement residuals' size over sigma: their rms, or by their median under a robust
  /// loss.
  double level = 0;
  Point sigma{};
  Eigen::VectorXd samples;
  /// Model minus measurement in mm, after the fitted rigid motion.
  Eigen::VectorXd residuals;
  Eigen::VectorXd trust;
};

class Comparison {
 public:
  /// `parameter_count` is how many degrees of freedom a fit takes from an estimate of sigma.
  Comparison(const LoadSpec& spec, Measurement measurement, const fem::Mesh& mesh,
             const fem::Loading& loading, Index parameter_count);

  void confine(const fem::Submesh& share) { measurement_.sampler.confine(share); }

  bool empty() const { return measurement_.size() == 0 && reactions_.empty(); }
  const Measurement& measurement() const { return measurement_; }
  Index value_count() const { return measurement_.used.values.size(); }
  /// What an unknown sigma is estimated from, and 0 for a given one.
  double noise_freedom() const { return noise_.freedom; }
  const std::vector<MeasuredReaction>& reactions() const { return reactions_; }

  Eigen::VectorXd sample(const fem::Mesh& mesh, const fem::Field& field) const {
    return measurement_.sample(mesh, field).reshaped();
  }

  /// Fits the rigid motion, and the weights of a robust loss, to a model's samples.
  Weighing weigh(const Eigen::VectorXd& samples) const { return weigh(samples, unweighed()); }
  Weighing weigh(const Eigen::VectorXd& samples, Weighing start) const;

  /// Model minus measurement for each measured reaction, in units of its sigma.
  Eigen::VectorXd reaction_residuals(const std::vector<Point>& reactions) const;

  Misfit misfit(const fem::Mesh& mesh, const fem::Field& field,
                const std::vector<Point>& reactions) const;

 private:
  Weighing unweighed() const;
  /// One Gauss-Newton step for the motion. Returns the residuals in mm, and the rotation's change.
  std::pair<Eigen::VectorXd, Eigen::MatrixXd> fit_motion(const Eigen::VectorXd& samples,
                                                         Weighing& weighing) const;
  void distrust_outliers(const Eigen::VectorXd& residuals, Weighing& weighing) const;

  Measurement measurement_;
  std::vector<MeasuredReaction> reactions_;
  Loss loss_ = Loss::squared;
  std::optional<Point> sigma_;
  Eigen::VectorXd inverse_sigmas_;  ///< 1 where sigma is unknown
  kernels::NoiseModel noise_{0, 0};
  Eigen::MatrixXd points_;  ///< about their mean, along the measured components
  /// Unturned: any rotations first, then translations, then what the supports leave free.
  Eigen::MatrixXd motions_;
  Index rotations_ = 0;
  double radius_ = 1;
};

}  // namespace voxfit
