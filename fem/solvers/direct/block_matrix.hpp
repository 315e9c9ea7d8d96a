// A sparse symmetric matrix of 3 x 3 blocks, and a mesh's stiffness as one.
#pragma once

#include <Eigen/Core>

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

/// For each of `size` nodes, the sorted nodes that share a clique with it, itself among them.
Groups couple(Index size, const Groups& cliques);
Groups couple(const Mesh& mesh);

class BlockMatrix {
 public:
  /// All zero. Keeps a reference to the pattern, which comes from `couple`.
  explicit BlockMatrix(const Groups& pattern);

  const Groups& pattern() const { return *pattern_; }
  /// For an item of the pattern, whose group is the row.
  const Eigen::Matrix3d& block(Index item) const { return blocks_[item]; }
  Eigen::Matrix3d& at(Id row, Id column);

  /// `entries` has three rows for each node of the clique.
  void add(std::span<const Id> clique, const Eigen::Ref<const Eigen::MatrixXd>& entries);
  /// Leaves only the diagonal in the row and the column of an entry of a flat field.
  void hold(Id entry);

 private:
  const Groups* pattern_;
  std::vector<Eigen::Matrix3d> blocks_;
};

BlockMatrix assemble(const Mesh& mesh, const Groups& pattern, const Coefficients& coefficients);

}  // namespace voxfit::fem
