#include "fem/solvers/substructure/subdomain.hpp"

namespace voxfit::fem {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A floating subdomain's border rests on springs of this part of a voxel's stiffness. They stand
/// in for the neighbours at slivers that the cut has left floppy, which more than halves the
/// iterations on bone. They are of the softest material, since stiffer ones would pin stiff
/// inclusions.
constexpr double border_springs = 0.06;
/// Of a node's own stiffness, so that rounding never outweighs them.
constexpr double least_springs = 1e-7;

std::vector<Id> find_border(const Submesh& piece, const std::vector<Id>& place_of) {
  std::vector<Id> border;
  for (Id node = 0; node < piece.nodes.size(); ++node) {
    if (place_of[piece.nodes[node]] != no_id) border.push_back(node);
  }
  return border;
}

}  // namespace

Subdomain::Subdomain(kernels::Device& device, Submesh piece, const std::vector<Id>& place_of)
    : piece_(std::move(piece)),
      border_(find_border(piece_, place_of)),
      rows_(3 * border_.size()),
      own_rows_(rows_.size()),
      pattern_(couple(piece_.mesh)),
      interior_(device, find_supernodes(pattern_, Ordering::cheapest, border_)),
      floating_(device,
                border_.empty() ? Supernodes{} : find_supernodes(pattern_, Ordering::cheapest)) {
  for (int row = 0; row < rows_.size(); ++row) {
    rows_(row) = 3 * static_cast<int>(place_of[piece_.nodes[border_[row / 3]]]) + row % 3;
    own_rows_(row) = 3 * static_cast<int>(border_[row / 3]) + row % 3;
  }
}

bool Subdomain::condense(const Coefficients& coefficients, const std::vector<bool>& held) {
  std::vector<Id> own_held;
  for (Id entry = 0; entry < 4 * piece_.nodes.size(); ++entry) {
    if (held[4 * piece_.nodes[entry / 4] + entry % 4]) own_held.push_back(entry);
  }
  std::vector<double> inputs(3 * mesh().material_count);
  for (const Index m : mesh().materials) {
    Eigen::Vector3d::Map(&inputs[3 * m]) << coefficients.lame[m].lambda, coefficients.lame[m].mu,
        coefficients.inertia_of(m);
  }
  inputs.insert(inputs.end(), own_held.begin(), own_held.end());
  if (inputs == condensed_for_) return false;

  BlockMatrix matrix = assemble(mesh(), pattern_, coefficients);
  for (const Id entry : own_held) matrix.hold(entry);
  interior_.factor(matrix);
  couple_border(matrix);
  double softest = HUGE_VAL;
  for (const Index m : mesh().materials) softest = std::min(softest, coefficients.lame[m].mu);
  const auto corner =
      kernels::voxel_diagonal(0.0, softest, kernels::VoxelShape<double>::of(mesh().spacing));
  diagonal_.resize(rows_.size());
  for (Index row = 0; row < 3 * border_.size(); ++row) {
    const Id node = border_[row / 3];
    double& value = matrix.at(node, node)(row % 3, row % 3);
    diagonal_(row) = held[4 * Index{piece_.nodes[node]} + row % 3] ? 0 : value;
    value += border_springs * corner[row % 3] + least_springs * value;
  }
  floating_.factor(matrix);
  condensed_for_ = std::move(inputs);
  return true;
}

void Subdomain::couple_border(const BlockMatrix& matrix) {
  coupling_.resize(rows_.size(), 3 * mesh().node_count());
  for (Index row = 0; row < 3 * border_.size(); ++row) {
    coupling_.startVec(row);
    const Id node = border_[row / 3];
    for (Index item = pattern_.start[node]; item < pattern_.start[node + 1]; ++item) {
      for (Index c = 0; c < 3; ++c)
        coupling_.insertBack(row, 3 * Index{pattern_.items[item]} + c) =
            matrix.block(item)(row % 3, c);
    }
  }
  coupling_.finalize();
}

MatrixXd Subdomain::forces_of(const MatrixXd& displacements) {
  MatrixXd u = -interior_.solve(coupling_.transpose() * displacements);
  u(own_rows_, Eigen::all) = displacements;
  return coupling_ * u;
}

VectorXd Subdomain::displacements_of(const VectorXd& forces) {
  VectorXd all = VectorXd::Zero(coupling_.cols());
  all(own_rows_) = forces;
  return floating_.solve(all)(own_rows_, 0);
}

VectorXd Subdomain::own_part(const Field& field) const {
  return VectorXd::NullaryExpr(coupling_.cols(),
                               [&](Index row) { return field[piece_.nodes[row / 3]][row % 3]; });
}

VectorXd Subdomain::carry(const Field& forces) {
  return border_.empty() ? VectorXd() : -(coupling_ * interior_.solve(own_part(forces)));
}

void Subdomain::recover(const Field& forces, const VectorXd& on_border, Field& u) {
  const VectorXd own = interior_.solve(own_part(forces) - coupling_.transpose() * on_border);
  auto next = border_.begin();
  for (Id node = 0; node < piece_.nodes.size(); ++node) {
    if (next != border_.end() && *next == node) {
      ++next;
    } else {
      Eigen::Vector3d::Map(&u[piece_.nodes[node]][0]) = own.segment<3>(3 * Index{node});
    }
  }
}

}  // namespace voxfit::fem
