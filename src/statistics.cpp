#include "src/statistics.hpp"

#include <Eigen/QR>
#include <boost/random/sobol.hpp>

namespace voxfit {

Eigen::MatrixXd sobol_points(std::size_t dimensions, std::size_t first, std::size_t count) {
  boost::random::sobol sequence(dimensions);
  sequence.seed(first);
  Eigen::MatrixXd points(dimensions, count);
  for (double& value : points.reshaped()) value = static_cast<double>(sequence()) * 0x1p-64;
  return points;
}

Eigen::MatrixXd orthonormal_basis(const Eigen::MatrixXd& columns, double least) {
  if (columns.size() == 0) return columns.leftCols(0);
  const Eigen::ColPivHouseholderQR<Eigen::MatrixXd> qr(columns);
  const Eigen::Index rank = (qr.matrixQR().diagonal().array().abs() > least).count();
  return qr.householderQ().setLength(rank) * Eigen::MatrixXd::Identity(columns.rows(), rank);
}

Eigen::MatrixXd triangle_of(Eigen::MatrixXd matrix) {
  const Eigen::Index size = matrix.cols();
  if (matrix.rows() < size) matrix.conservativeResizeLike(Eigen::MatrixXd::Zero(size, size));
  const Eigen::HouseholderQR<Eigen::Ref<Eigen::MatrixXd>> qr(matrix);
  return qr.matrixQR().topRows(size).triangularView<Eigen::Upper>();
}

}  // namespace voxfit
