#include "src/problem/residuals.hpp"

#include <Eigen/SVD>

#include "src/base/statistics.hpp"

namespace voxfit {

using Eigen::MatrixXd;

void Evidence::eliminate_nuisance() {
  const MatrixXd basis = orthonormal_basis(nuisance, 1e-7);
  residuals -= basis * (basis.transpose() * residuals);
  jacobian -= basis * (basis.transpose() * jacobian);
}

Linearisation condense(const std::vector<Evidence>& evidence) {
  const Eigen::Index genes = evidence[0].jacobian.cols();
  MatrixXd triangle(0, genes + 1);
  for (const Evidence& load : evidence) {
    MatrixXd rows(triangle.rows() + load.residuals.size(), genes + 1);
    rows.topRows(triangle.rows()) = triangle;
    rows.bottomRows(load.residuals.size()) << load.jacobian, load.residuals;
    triangle = triangle_of(std::move(rows));
  }
  return {triangle.col(genes).squaredNorm(), triangle.col(genes), triangle.leftCols(genes)};
}

MatrixXd covariance_root(const Parameters& parameters, const Linearisation& misfit) {
  const Index count = parameters.size();
  const Eigen::VectorXd per_span = parameters.spans().cwiseInverse();
  MatrixXd natural(misfit.jacobian.rows() + count, count);
  // A prior this wide only keeps the covariance finite.
  natural << misfit.jacobian * per_span.asDiagonal(),
      MatrixXd::Identity(count, count) / (100 * open_error);
  const Eigen::JacobiSVD<MatrixXd> svd(natural, Eigen::ComputeFullV);
  return per_span.asDiagonal() * svd.matrixV() * svd.singularValues().cwiseInverse().asDiagonal();
}

}  // namespace voxfit
