#include "fem/dense/algebra.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

namespace voxfit::dense {

using InPlaceQr = Eigen::HouseholderQR<Eigen::Ref<MatrixXd>>;

MatrixXd times(const MatrixXd& a, const MatrixXd& b) { return a * b; }
MatrixXd transposed_times(const MatrixXd& a, const MatrixXd& b) { return a.transpose() * b; }
MatrixXd times_transposed(const MatrixXd& a, const MatrixXd& b) { return a * b.transpose(); }

void project_out(const MatrixXd& basis, VectorXd& vector) {
  const VectorXd amounts = basis.transpose() * vector;
  vector -= basis * amounts;
}

void project_out(const MatrixXd& basis, MatrixXd& columns) {
  const MatrixXd amounts = transposed_times(basis, columns);
  columns.noalias() -= basis * amounts;
}

VectorXd solve(const MatrixXd& symmetric, const VectorXd& right_side) {
  return symmetric.ldlt().solve(right_side);
}

MatrixXd solve_columns(const MatrixXd& symmetric, const MatrixXd& right_sides) {
  return symmetric.ldlt().solve(right_sides);
}

MatrixXd inverse(const MatrixXd& matrix) { return matrix.inverse(); }

// Eigen's LDLT picks its pivots from the original diagonal, which does not reveal the rank.
MatrixXd invert_semidefinite(const MatrixXd& matrix) {
  const Eigen::Index n = matrix.rows();
  const VectorXd scale = matrix.diagonal().cwiseMax(1e-100).cwiseSqrt().cwiseInverse();
  const MatrixXd scaled = scale.asDiagonal() * matrix * scale.asDiagonal();

  // Cholesky's method, taking the largest remaining pivot until only rounding is left.
  MatrixXd factor(n, n);
  VectorXd remaining = scaled.diagonal();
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
  const MatrixXd lower = factor(order, Eigen::seqN(0, rank));
  MatrixXd half = VectorXd(scale(order)).asDiagonal();
  lower.triangularView<Eigen::Lower>().solveInPlace(half);
  MatrixXd result = MatrixXd::Zero(n, n);
  result(order, order) = (half.transpose() * half.triangularView<Eigen::Lower>()).eval();
  return result;
}

VectorXd least_squares(MatrixXd matrix, const VectorXd& right_side) {
  return InPlaceQr(matrix).solve(right_side);
}

MatrixXd triangle_of(MatrixXd matrix) {  // NOLINT(misc-no-recursion)
  const Eigen::Index size = matrix.cols();
  // Each reflection passes over the whole matrix, so a tall one goes by blocks that fit the cache.
  const Eigen::Index block = std::max<Eigen::Index>(512, 8 * size);
  if (matrix.rows() > 2 * block) {
    MatrixXd triangle(0, size);
    for (Eigen::Index first = 0; first < matrix.rows(); first += block) {
      const Eigen::Index rows = std::min(block, matrix.rows() - first);
      MatrixXd stacked(triangle.rows() + rows, size);
      stacked.topRows(triangle.rows()) = triangle;
      stacked.bottomRows(rows) = matrix.middleRows(first, rows);
      triangle = triangle_of(std::move(stacked));
    }
    return triangle;
  }
  if (matrix.rows() < size) matrix.conservativeResizeLike(MatrixXd::Zero(size, size));
  const InPlaceQr qr(matrix);
  return qr.matrixQR().topRows(size).triangularView<Eigen::Upper>();
}

MatrixXd orthonormal_basis(const MatrixXd& columns, double least) {
  if (columns.size() == 0) return columns.leftCols(0);
  const Eigen::ColPivHouseholderQR<MatrixXd> qr(columns);
  const Eigen::Index rank = (qr.matrixQR().diagonal().array().abs() > least).count();
  return qr.householderQ().setLength(rank) * MatrixXd::Identity(columns.rows(), rank);
}

MatrixXd orthonormal_in(const MatrixXd& metric, const MatrixXd& columns) {
  const Eigen::LLT<MatrixXd> products(times(transposed_times(columns, metric), columns));
  return products.matrixL().solve(columns.transpose()).transpose();
}

Eigen::VectorXi pivot_order(const MatrixXd& columns) {
  return Eigen::ColPivHouseholderQR<MatrixXd>(columns).colsPermutation().indices();
}

Spectrum eigenpairs(const MatrixXd& symmetric) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

std::array<double, 2> extreme_eigenvalues(const std::vector<double>& diagonal,
                                          const std::vector<double>& beside) {
  const Eigen::Index size = std::ssize(diagonal);
  Eigen::SelfAdjointEigenSolver<MatrixXd> solver;
  solver.computeFromTridiagonal(VectorXd::Map(diagonal.data(), size),
                                VectorXd::Map(beside.data(), size - 1), Eigen::EigenvaluesOnly);
  return {solver.eigenvalues().minCoeff(), solver.eigenvalues().maxCoeff()};
}

Spectrum left_singular_pairs(const MatrixXd& matrix) {
  const Eigen::JacobiSVD<MatrixXd> svd(matrix, Eigen::ComputeThinU);
  return {svd.singularValues(), svd.matrixU()};
}

Spectrum right_singular_pairs(const MatrixXd& matrix) {
  const Eigen::JacobiSVD<MatrixXd> svd(matrix, Eigen::ComputeFullV);
  return {svd.singularValues(), svd.matrixV()};
}

}  // namespace voxfit::dense
