// An observation's misfit as linear least squares, near one solution:
//
//   r = (I - Q Q') W T s - t
//
// s holds a model's samples, T turns them as the specimen turned between the scans, W divides by
// sigma, Q spans the small motions that are fitted too, and t holds the measured values likewise. A
// finite rotation and a robust loss make the true misfit nonlinear, so a fit renews this as it
// goes.
#pragma once

#include <memory>
#include <vector>

#include "kernels/elasticity/reduced.hpp"
#include "src/base/types.hpp"

namespace voxfit {

/// For points whose noise differs by direction: the matrix of each that makes it alike in all.
class NoiseShapes {
 public:
  NoiseShapes() = default;
  explicit NoiseShapes(std::vector<Eigen::Matrix3d> matrices)
      : matrices_(std::make_shared<const std::vector<Eigen::Matrix3d>>(std::move(matrices))) {}

  enum Form { plain, transpose, inverse };
  /// Of each column. Without any shapes it changes nothing.
  Eigen::MatrixXd apply(Eigen::MatrixXd values, Form form = plain) const;

 private:
  std::shared_ptr<const std::vector<Eigen::Matrix3d>> matrices_;
};

struct Whitening {
  Eigen::MatrixXd rotation;  ///< T for one point, among the measured components
  Eigen::VectorXd weights;   ///< W: 1 / sigma, and less for what a robust loss takes for wild
  Eigen::MatrixXd motions;   ///< Q
  Eigen::VectorXd target;    ///< t
  kernels::NoiseModel noise{0, 0};
  /// What a robust loss leaves of each value's weight in chi2, from 0 to 1.
  Eigen::VectorXd robust_weights;
  double scale = 1;  ///< an estimate of an unknown sigma, which `weights` includes

  NoiseShapes shapes = {};  ///< the part of W that comes before `weights`

  /// W times each column.
  Eigen::MatrixXd weigh(Eigen::MatrixXd values) const {
    values = shapes.apply(std::move(values));
    values.array().colwise() *= weights.array();
    return values;
  }
  /// (I - Q Q') W T times each column.
  Eigen::MatrixXd whiten(const Eigen::MatrixXd& samples) const;
  /// The transpose of `whiten`.
  Eigen::VectorXd transposed(Eigen::VectorXd values) const;
  Eigen::VectorXd residuals(const Eigen::VectorXd& samples) const {
    return whiten(samples) - target;
  }
  /// What residuals with this sum of squares must still be divided by to be in units of sigma.
  double noise_scale(double squares) const;
  double deviance(const Eigen::VectorXd& samples) const {
    return noise.deviance(residuals(samples).squaredNorm());
  }

  /// A square triangle R with |R c| = |residuals(samples c)| for any coordinates c whose first
  /// is 1. With it, a reduced model's misfit costs nothing for each measured value.
  Eigen::MatrixXd triangle(const Eigen::MatrixXd& samples) const;

  /// Holds an unknown sigma at its estimate from these samples. The deviance is then chi2.
  void fix_noise(const Eigen::VectorXd& samples);
};

/// Applies a matrix to each point's components, in every column.
Eigen::MatrixXd turned(const Eigen::MatrixXd& rotation, const Eigen::MatrixXd& values);

}  // namespace voxfit
