#include "src/optimise/least_squares.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

using Eigen::MatrixXd;

MatrixXd covariance_root(const Eigen::VectorXd& spans, const Linearisation& misfit) {
  const Index count = spans.size();
  const Eigen::VectorXd per_span = spans.cwiseInverse();
  MatrixXd natural(misfit.jacobian.rows() + count, count);
  // A prior this wide only keeps the covariance finite.
  natural << misfit.jacobian * per_span.asDiagonal(),
      MatrixXd::Identity(count, count) / (100 * open_error);
  const auto [values, vectors] = dense::right_singular_pairs(natural);
  return per_span.asDiagonal() * vectors * values.cwiseInverse().asDiagonal();
}

}  // namespace voxfit
