// How far a load's solution is from what was measured.
#pragma once

#include "fem/loading.hpp"
#include "kernels/reduced.hpp"
#include "src/model/measurement.hpp"

namespace voxfit {

struct MeasuredReaction {
  Index row;  ///< 3 * boundary + component
  double value;
  double sigma;
};

struct Misfit {
  double chi2 = 0;
  /// What a search minimises. It differs from chi2 only where sigma is estimated.
  double deviance = 0;
  /// The solution's own norm in units of sigma, which turns its relative error into one of chi.
  double signal = 0;
  Point sigma{};
  /// Model minus measurement in mm, after the fitted rigid motion.
  Eigen::VectorXd residuals;
};

class Comparison {
 public:
  /// `parameter_count` is how many degrees of freedom a fit takes from an estimate of sigma.
  Comparison(const LoadSpec& spec, Measurement measurement, const fem::Mesh& mesh,
             const fem::Loading& loading, Index parameter_count);

  bool empty() const { return measurement_.locations.empty() && reactions_.empty(); }
  const Measurement& measurement() const { return measurement_; }
  const std::vector<MeasuredReaction>& reactions() const { return reactions_; }
  const kernels::NoiseModel& noise() const { return noise_; }

  /// Divides values like the measurement's by any given sigma, and removes the best-fitting motions
  /// that the data cannot tell from a shift of the specimen.
  Eigen::VectorXd whiten(const Eigen::VectorXd& values) const;

  /// What whitened residuals with this sum of squares must still be divided by: 1 for a given
  /// sigma, else its estimate.
  double noise_scale(double squares) const;

  Misfit misfit(const fem::Mesh& mesh, const fem::Field& field,
                const std::vector<Point>& reactions) const;

 private:
  Measurement measurement_;
  std::vector<MeasuredReaction> reactions_;
  Point sigma_{1, 1, 1};
  Eigen::VectorXd weights_;
  Eigen::MatrixXd motions_;  ///< orthonormal, after weighting
  kernels::NoiseModel noise_{0, 0};
};

}  // namespace voxfit
