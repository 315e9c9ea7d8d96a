#include "src/experiment/whitening.hpp"

#include <Eigen/LU>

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

MatrixXd NoiseShapes::apply(MatrixXd values, Form form) const {
  for (std::size_t p = 0; matrices_ && p < matrices_->size(); ++p) {
    Eigen::Matrix3d matrix = (*matrices_)[p];
    if (form == transpose) matrix.transposeInPlace();
    if (form == inverse) matrix = matrix.inverse().eval();
    for (auto column : values.colwise())
      column.segment<3>(3 * p) = matrix * column.segment<3>(3 * p);
  }
  return values;
}

MatrixXd Whitening::whiten(const MatrixXd& samples) const {
  MatrixXd weighted = weigh(turned(rotation, samples));
  dense::project_out(motions, weighted);
  return weighted;
}

VectorXd Whitening::transposed(VectorXd values) const {
  dense::project_out(motions, values);
  return turned(rotation.transpose(),
                shapes.apply(weights.cwiseProduct(values), NoiseShapes::transpose));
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
