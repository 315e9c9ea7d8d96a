#include "src/experiment/whitening.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd turned(const MatrixXd& rotation, const MatrixXd& values) {
  MatrixXd result(values.rows(), values.cols());
  if (values.size() == 0) return result;
  const Eigen::Index points = values.size() / rotation.rows();
  MatrixXd::Map(result.data(), rotation.rows(), points).noalias() =
      rotation.lazyProduct(MatrixXd::Map(values.data(), rotation.rows(), points));
  return result;
}

MatrixXd Whitening::whiten(const MatrixXd& samples) const {
  MatrixXd weighted = weights.asDiagonal() * turned(rotation, samples);
  dense::project_out(motions, weighted);
  return weighted;
}

VectorXd Whitening::transposed(VectorXd values) const {
  dense::project_out(motions, values);
  return turned(rotation.transpose(), weights.cwiseProduct(values));
}

double Whitening::noise_scale(double squares) const {
  return noise.freedom > 0 ? std::sqrt((squares + noise.floor) / noise.freedom) : 1;
}

MatrixXd Whitening::triangle(const MatrixXd& samples) const {
  MatrixXd columns = whiten(samples);
  columns.col(0) -= target;
  return dense::triangle_of(std::move(columns));
}

void Whitening::fix_noise(const VectorXd& samples) {
  const double sigma = noise_scale(residuals(samples).squaredNorm());
  weights /= sigma;
  target /= sigma;
  scale *= sigma;
  noise = {0, 0};
}

}  // namespace voxfit
