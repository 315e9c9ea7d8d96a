#include "src/correlation/smooth_field.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {

SmoothField fit_smooth_field(const std::vector<GreyBlock>& blocks, int degree) {
  const Index terms = degree == 1 ? 4 : 10;
  if (blocks.size() < 2 * terms) return {};
  Eigen::AlignedBox3d box;
  for (const GreyBlock& block : blocks) box.extend(block.position);
  const double length = box.sizes().maxCoeff();
  // Unknown 3 k + i is component i times term k.
  Eigen::MatrixXd normal = Eigen::MatrixXd::Zero(3 * terms, 3 * terms);
  Eigen::VectorXd pull = Eigen::VectorXd::Zero(3 * terms);
  double squares = 0;
  for (const GreyBlock& block : blocks) {
    const Eigen::Vector3d p = (block.position - box.center()) / length;
    const std::array monomials{1.0,           p.x(),         p.y(),         p.z(),
                               p.x() * p.x(), p.y() * p.y(), p.z() * p.z(), p.x() * p.y(),
                               p.y() * p.z(), p.x() * p.z()};
    const Eigen::Vector3d weighted = block.information * block.value;
    squares += weighted.dot(block.value);
    for (Index a = 0; a < terms; ++a) {
      pull.segment<3>(3 * a) += monomials[a] * weighted;
      for (Index b = 0; b < terms; ++b)
        normal.block<3, 3>(3 * a, 3 * b) += monomials[a] * monomials[b] * block.information;
    }
  }
  Eigen::MatrixXd rigid = Eigen::MatrixXd::Zero(3 * terms, 6);
  for (Index i = 0; i < 3; ++i) {
    rigid(i, i) = rigid(3 * (i + 1) + (i + 1) % 3, 3 + i) = 1;
    rigid(3 * ((i + 1) % 3 + 1) + i, 3 + i) = -1;
  }
  const Eigen::VectorXd amounts = dense::invert_semidefinite(normal) * pull;
  const Eigen::VectorXd rigid_pull = rigid.transpose() * pull;
  const double by_rigid = rigid_pull.dot(
      dense::invert_semidefinite(dense::transposed_times(rigid, dense::times(normal, rigid))) *
      rigid_pull);
  const double explained = std::max(amounts.dot(pull) - by_rigid, 0.0);
  const double left = std::max(squares - amounts.dot(pull), 1e-100) /
                      static_cast<double>(3 * (blocks.size() - terms));
  return {amounts.segment<9>(3).reshaped(3, 3) / length,
          std::sqrt(3 * explained / normal.topLeftCorner<3, 3>().trace()),
          explained / static_cast<double>(3 * terms - 6) / left};
}

}  // namespace voxfit
