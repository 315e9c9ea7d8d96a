#include "fem/solvers/iteration/small_matrices.hpp"

#include <Eigen/Eigenvalues>

namespace voxfit::fem {

std::array<double, 2> extreme_eigenvalues(const std::vector<double>& diagonal,
                                          const std::vector<double>& beside) {
  const auto size = static_cast<Eigen::Index>(diagonal.size());
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen;
  eigen.computeFromTridiagonal(Eigen::VectorXd::Map(diagonal.data(), size),
                               Eigen::VectorXd::Map(beside.data(), size - 1),
                               Eigen::EigenvaluesOnly);
  return {eigen.eigenvalues().minCoeff(), eigen.eigenvalues().maxCoeff()};
}

// Eigen's LDLT picks its pivots from the original diagonal, which does not reveal the rank.
std::vector<double> invert_semidefinite(const std::vector<double>& matrix, Index size) {
  const auto n = static_cast<Eigen::Index>(size);
  const auto original = Eigen::MatrixXd::Map(matrix.data(), n, n);
  const Eigen::VectorXd scale = original.diagonal().cwiseMax(1e-100).cwiseSqrt().cwiseInverse();
  const Eigen::MatrixXd scaled = scale.asDiagonal() * original * scale.asDiagonal();

  // Cholesky's method, taking the largest remaining pivot until only rounding is left.
  Eigen::MatrixXd factor(n, n);
  Eigen::VectorXd remaining = scaled.diagonal();
  std::vector<Eigen::Index> order;
  for (Eigen::Index k = 0, pivot = 0; k < n && remaining.maxCoeff(&pivot) > 1e-11; ++k) {
    factor.col(k) =
        (scaled.col(pivot) - factor.leftCols(k) * factor.row(pivot).head(k).transpose()) /
        std::sqrt(remaining(pivot));
    remaining -= factor.col(k).cwiseAbs2();
    remaining(pivot) = -1;
    order.push_back(pivot);
  }

  const auto rank = static_cast<Eigen::Index>(order.size());
  const Eigen::MatrixXd lower = factor(order, Eigen::seqN(0, rank));
  Eigen::MatrixXd half = Eigen::VectorXd(scale(order)).asDiagonal();
  lower.triangularView<Eigen::Lower>().solveInPlace(half);
  std::vector<double> inverse(size * size);
  Eigen::MatrixXd::Map(inverse.data(), n, n)(order, order) =
      (half.transpose() * half.triangularView<Eigen::Lower>()).eval();
  return inverse;
}

}  // namespace voxfit::fem
