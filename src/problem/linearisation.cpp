#include "src/problem/linearisation.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

using Eigen::MatrixXd;

void LoadLinearisation::eliminate_nuisance() {
  const MatrixXd basis = dense::orthonormal_basis(nuisance, 1e-7);
  dense::project_out(basis, residuals);
  dense::project_out(basis, jacobian);
}

Linearisation condense(const Linearisations& loads) {
  const Eigen::Index genes = loads[0].jacobian.cols();
  MatrixXd triangle(0, genes + 1);
  for (const LoadLinearisation& load : loads) {
    MatrixXd rows(triangle.rows() + load.residuals.size(), genes + 1);
    rows.topRows(triangle.rows()) = triangle;
    rows.bottomRows(load.residuals.size()) << load.jacobian, load.residuals;
    triangle = dense::triangle_of(std::move(rows));
  }
  return {triangle.col(genes).squaredNorm(), triangle.col(genes), triangle.leftCols(genes)};
}

}  // namespace voxfit
