#include "src/optimise/least_squares.hpp"

#include <Eigen/SVD>

namespace voxfit {

using Eigen::MatrixXd;

MatrixXd covariance_root(const Eigen::VectorXd& spans, const Linearisation& misfit) {
  const Index count = spans.size();
  const Eigen::VectorXd per_span = spans.cwiseInverse();
  MatrixXd natural(misfit.jacobian.rows() + count, count);
  // A prior this wide only keeps the covariance finite.
  natural << misfit.jacobian * per_span.asDiagonal(),
      MatrixXd::Identity(count, count) / (100 * open_error);
  const Eigen::JacobiSVD<MatrixXd> svd(natural, Eigen::ComputeFullV);
  return per_span.asDiagonal() * svd.matrixV() * svd.singularValues().cwiseInverse().asDiagonal();
}

}  // namespace voxfit
