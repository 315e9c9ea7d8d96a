#include "fem/solvers/substructure/subdomain.hpp"

#include <set>

#include "fem/mechanics/element.hpp"

namespace voxfit::fem {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// A floating subdomain's border rests on springs of this part of a voxel's stiffness. They stand
/// in for the neighbours at slivers that the cut has left floppy, which more than halves the
/// iterations on bone. They are of the softest material, since stiffer ones would pin stiff
/// inclusions.
constexpr double border_springs = 0.06;
/// The springs are at least this part of a node's own stiffness, so that rounding never outweighs
/// them.
constexpr double least_springs = 1e-7;

std::vector<Id> find_border(const Submesh& submesh, const std::vector<Id>& place_of) {
  std::vector<Id> border;
  for (Id node = 0; node < submesh.nodes.size(); ++node) {
    if (place_of[submesh.nodes[node]] != no_id) border.push_back(node);
  }
  return border;
}

}  // namespace

Subdomain::Subdomain(kernels::Device& device, Submesh submesh, const std::vector<Id>& place_of)
    : submesh_(std::move(submesh)),
      border_(find_border(submesh_, place_of)),
      rows_(3 * border_.size()),
      own_rows_(rows_.size()),
      pattern_(couple(submesh_.mesh)),
      interior_(device, find_supernodes(pattern_, Ordering::cheapest, border_)),
      floating_(device,
                border_.empty() ? Supernodes{} : find_supernodes(pattern_, Ordering::cheapest)) {
  for (int row = 0; row < rows_.size(); ++row) {
    rows_(row) = 3 * static_cast<int>(place_of[submesh_.nodes[border_[row / 3]]]) + row % 3;
    own_rows_(row) = 3 * static_cast<int>(border_[row / 3]) + row % 3;
  }
}

bool Subdomain::condense(const Coefficients& coefficients, const std::vector<bool>& held) {
  std::vector<Id> own_held;
  for (Index node = 0; node < submesh_.nodes.size(); ++node) {
    for (Index c = 0; c < 3; ++c) {
      if (held[entry_of(submesh_.nodes[node], c)]) own_held.push_back(entry_of(node, c));
    }
  }
  // All that the factors depend on: the coefficients of its own materials, and its supports.
  const std::set<Index> present(mesh().materials.begin(), mesh().materials.end());
  Elasticity materials;
  materials.reserve(present.size());
  for (const Index m : present) materials.push_back(coefficients.materials[m]);
  std::vector<double> inputs = numbers_of(materials);
  for (const Index m : present) inputs.push_back(coefficients.inertia_of(m));
  inputs.insert(inputs.end(), own_held.begin(), own_held.end());
  if (inputs == condensed_for_) return false;

  BlockMatrix matrix = assemble(mesh(), pattern_, coefficients);
  for (const Id entry : own_held) matrix.hold(entry);
  interior_.factor(matrix);
  couple_border(matrix);
  const Point corner = typical_diagonal(smallest_scale(materials), mesh().spacing);
  diagonal_.resize(rows_.size());
  for (Index row = 0; row < 3 * border_.size(); ++row) {
    const Id node = border_[row / 3];
    double& value = matrix.at(node, node)(row % 3, row % 3);
    diagonal_(row) = held[entry_of(submesh_.nodes[node], row % 3)] ? 0 : value;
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
                               [&](Index row) { return field[submesh_.nodes[row / 3]][row % 3]; });
}

VectorXd Subdomain::carry(const Field& forces) {
  return border_.empty() ? VectorXd() : -(coupling_ * interior_.solve(own_part(forces)));
}

void Subdomain::recover(const Field& forces, const VectorXd& on_border, Field& u) {
  const VectorXd own = interior_.solve(own_part(forces) - coupling_.transpose() * on_border);
  auto next = border_.begin();
  for (Id node = 0; node < submesh_.nodes.size(); ++node) {
    if (next != border_.end() && *next == node) {
      ++next;
    } else {
      Eigen::Vector3d::Map(&u[submesh_.nodes[node]][0]) = own.segment<3>(3 * Index{node});
    }
  }
}

}  // namespace voxfit::fem
