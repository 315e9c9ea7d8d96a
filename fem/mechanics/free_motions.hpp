// The motions that strain nothing and that the supports allow.
#pragma once

#include <Eigen/Core>

#include "fem/mesh/mesh.hpp"

namespace voxfit::fem {

/// Rigid motions of the whole, and of components that stand alone or hinge on edges and corners.
/// They are orthonormal in the sum over all nodes.
class FreeMotions {
 public:
  FreeMotions() = default;
  /// `held` lists entries of a flat field. All ranks of the mesh call it.
  FreeMotions(const Mesh& mesh, const std::vector<Id>& held);

  Index count() const { return static_cast<Index>(motions_.cols()); }

  /// As many entries as there are motions, which leave none of them free when they are held too.
  /// A rank has those in its share.
  const std::vector<Id>& anchors() const { return anchors_; }

  /// The node's displacement in each motion, as a column.
  Eigen::Matrix3Xd at(const Mesh& mesh, Index node) const;

  /// One of the motions, at every node.
  Field field(const Mesh& mesh, Index motion) const;

  /// Subtracts the projection on the free motions, which leaves the solution of least norm.
  void remove_from(const Mesh& mesh, Field& displacements) const;

 private:
  using Rigid = Eigen::Matrix<double, 3, 6>;

  /// Three translations and three rotations.
  Rigid rigid_at(const Point& position) const;
  Rigid rigid_at(const Mesh& mesh, Index node) const { return rigid_at(mesh.position(node)); }

  void choose_anchors(const Mesh& mesh);

  Eigen::Vector3d centre_ = Eigen::Vector3d::Zero();
  double radius_ = 1;
  std::vector<Id> body_of_node_;  ///< no_id in a component that its own supports fix
  Eigen::MatrixXd motions_;       ///< six rows for each body, which is a component that is loose
  std::vector<Id> anchors_;
};

}  // namespace voxfit::fem
