#include "src/experiment/whitening.hpp"

#include <Eigen/LU>

#include "fem/dense/algebra.hpp"

namespace voxfit {

using Eigen::MatrixXd;
using Eigen::VectorXd;

namespace {

template <int Components>
void turn_points(const Eigen::Matrix<double, Components, Components>& rotation, MatrixXd& values) {
  using Vector = Eigen::Vector<double, Components>;
  for (Eigen::Index first = 0; first < values.size(); first += Components) {
    const Vector point = Vector::Map(&values(first));
    VOXFIT_UNROLL
    for (int i = 0; i < Components; ++i) values(first + i) = rotation.row(i).dot(point);
  }
}

}  // namespace

MatrixXd turned(const MatrixXd& rotation, const MatrixXd& values) {
  MatrixXd result = values;
  if (rotation.rows() == 1) turn_points<1>(rotation, result);
  if (rotation.rows() == 2) turn_points<2>(rotation, result);
  if (rotation.rows() == 3) turn_points<3>(rotation, result);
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
