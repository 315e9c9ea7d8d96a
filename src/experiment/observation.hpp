// Measured displacements as a linear function of the field, and how far a field is from them.
//
// The problem, the search and the covariance use only what stands before `measurement`, and so know
// nothing of points. Values are flat: the components of a point follow each other.
#pragma once

#include "fem/mechanics/free_motions.hpp"
#include "src/experiment/measurement.hpp"
#include "src/experiment/whitening.hpp"

namespace voxfit {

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
  Eigen::VectorXd robust_weights;
};

class Observation {
 public:
  /// Of nothing.
  Observation() = default;
  /// `parameter_count` is how many degrees of freedom a fit takes from an estimate of sigma.
  Observation(const MeasuredSpec& spec, Measurement measurement, const fem::Mesh& mesh,
              const fem::FreeMotions& free_motions, Index parameter_count);

  /// The number of measured values.
  Index size() const { return measurement_.used.values.size(); }
  /// What a field would give for them.
  Eigen::VectorXd sample(const fem::Mesh& mesh, const fem::Field& field) const {
    return measurement_.sample(mesh, field).reshaped();
  }
  /// The transpose of `sample`: the nodal forces of an adjoint solve, for a weight on each value.
  fem::Field adjoint_source(const fem::Mesh& mesh, const Eigen::VectorXd& weights) const;

  /// Fits the rigid motion, and the weights of a robust loss, to a model's samples.
  Whitening whitening_at(const Eigen::VectorXd& samples) const {
    return whitening_at(samples, first_whitening());
  }
  Whitening whitening_at(const Eigen::VectorXd& samples, Whitening start) const;
  Misfit misfit(Eigen::VectorXd samples) const;
  /// That of the single points, with the rigid motion of their pools' misfit.
  Misfit unpooled_misfit(const fem::Mesh& mesh, const fem::Field& field,
                         const Misfit& pooled) const;
  /// The degrees of freedom that an unknown sigma is estimated from, and 0 for a given one.
  double noise_freedom() const { return noise_.freedom; }

  /// The measurement's likely error beyond its noise, in mm for each value. Empty where unknown.
  const Eigen::VectorXd& systematic() const { return systematic_; }

  const Measurement& measurement() const { return measurement_; }
  const Cloud& points() const { return measurement_.used; }
  const Cloud& single_points() const { return measurement_.single_points(); }

 private:
  Whitening first_whitening() const;
  /// One Gauss-Newton step for the motion. Returns the residuals in mm, and the rotation's change.
  std::pair<Eigen::VectorXd, Eigen::MatrixXd> fit_motion(const Eigen::VectorXd& samples,
                                                         const Whitening& whitening) const;
  /// Gives a whitening the `motions` and the `target` for its rotation and its weights.
  void eliminate_motions(Whitening& whitening) const;
  /// The measured values without the displacements that this rotation makes by itself.
  Eigen::VectorXd unturned_values(const Eigen::MatrixXd& rotation) const;
  void weigh_down_outliers(const Eigen::VectorXd& residuals, Whitening& whitening) const;

  Measurement measurement_;
  Loss loss_ = Loss::squared;
  std::optional<Point> sigma_;
  Eigen::VectorXd inverse_sigmas_;  ///< with a sigma of 1 where it is unknown
  kernels::NoiseModel noise_{0, 0};
  Eigen::VectorXd systematic_;
  Eigen::MatrixXd points_;  ///< about their mean, along the measured components
  /// The fitted motions before any turn: rotations, translations, and what the supports leave free.
  Eigen::MatrixXd motions_;
  Index rotations_ = 0;
  double radius_ = 1;
};

}  // namespace voxfit
