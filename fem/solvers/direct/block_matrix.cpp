#include "fem/solvers/direct/block_matrix.hpp"

#include <algorithm>

#include "fem/mechanics/element.hpp"

namespace voxfit::fem {
namespace {

std::array<Id, 8> corners_of(const Mesh& mesh, Index element) {
  std::array<Id, 8> corners{};
  for (Index k = 0; k < 8; ++k) corners[k] = mesh.corner(element, k);
  return corners;
}

}  // namespace

Groups couple(Index size, const Groups& cliques) {
  std::vector<Id> clique_of(cliques.items.size());
  for (Index c = 0; c < cliques.size(); ++c)
    std::fill_n(clique_of.begin() + cliques.start[c], cliques[c].size(), c);
  const Groups by_node =
      group_by(clique_of.size(), size, [&](Index i) { return cliques.items[i]; });
  Groups pattern;
  std::vector<Id> seen_by(size, no_id);
  for (Id node = 0; node < size; ++node) {
    pattern.items.push_back(seen_by[node] = node);
    for (const Id item : by_node[node]) {
      for (const Id other : cliques[clique_of[item]]) {
        if (std::exchange(seen_by[other], node) != node) pattern.items.push_back(other);
      }
    }
    std::sort(pattern.items.begin() + pattern.start.back(), pattern.items.end());
    pattern.close_group();
  }
  return pattern;
}

Groups couple(const Mesh& mesh) {
  Groups elements;
  for (Index e = 0; e < mesh.element_count(); ++e) {
    for (const Id corner : corners_of(mesh, e)) elements.items.push_back(corner);
    elements.close_group();
  }
  return couple(mesh.node_count(), elements);
}

BlockMatrix::BlockMatrix(const Groups& pattern)
    : pattern_(&pattern), blocks_(pattern.items.size(), Eigen::Matrix3d::Zero()) {}

Eigen::Matrix3d& BlockMatrix::at(Id row, Id column) {
  return blocks_[&*std::ranges::lower_bound((*pattern_)[row], column) - pattern_->items.data()];
}

void BlockMatrix::add(std::span<const Id> clique,
                      const Eigen::Ref<const Eigen::MatrixXd>& entries) {
  for (Index i = 0; i < clique.size(); ++i) {
    for (Index j = 0; j < clique.size(); ++j)
      at(clique[i], clique[j]) += entries.block<3, 3>(3 * i, 3 * j);
  }
}

void BlockMatrix::hold(Id entry) {
  const Id node = entry_node(entry);
  const Id c = entry_component(entry);
  const double diagonal = at(node, node)(c, c);
  for (const Id other : (*pattern_)[node]) {
    at(node, other).row(c).setZero();
    at(other, node).col(c).setZero();
  }
  at(node, node)(c, c) = diagonal;
}

BlockMatrix assemble(const Mesh& mesh, const Groups& pattern, const Coefficients& coefficients) {
  BlockMatrix matrix(pattern);
  Eigen::MatrixXd element(24, 24);
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const Index material = mesh.materials[e];
    // Neighbours are mostly of one material.
    if (e == 0 || material != mesh.materials[e - 1]) {
      const auto columns = element_matrix(coefficients.materials[material], mesh.spacing);
      for (Index j = 0; j < 24; ++j) {
        for (Index i = 0; i < 24; ++i) element(i, j) = columns[j][i / 3][i % 3];
        element(j, j) += coefficients.inertia_of(material) * mesh.corner_volume();
      }
    }
    matrix.add(corners_of(mesh, e), element);
  }
  return matrix;
}

}  // namespace voxfit::fem
