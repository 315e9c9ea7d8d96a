// A submesh whose interior is condensed onto its border with the other submeshes.
//
// The condensed stiffness S = K_BB - K_BI K_II^-1 K_IB is never formed: it is dense, and applying
// it through the sparse factor of K_II costs less time and memory.
#pragma once

#include <Eigen/SparseCore>

#include "fem/mesh/partition.hpp"
#include "fem/solvers/direct/cholesky.hpp"

namespace voxfit::fem {

/// Vectors on the border have three rows for each of its nodes. Fields are those of the whole mesh.
class Subdomain {
 public:
  /// `place_of` gives each node of the whole mesh its place in the interface, or no_id. The factors
  /// are only planned.
  Subdomain(kernels::Device& device, Submesh submesh, const std::vector<Id>& place_of);

  const Mesh& mesh() const { return submesh_.mesh; }
  /// The nodes that it shares, as its own mesh numbers them.
  const std::vector<Id>& border() const { return border_; }
  /// The border's rows in the interface.
  const Eigen::VectorXi& rows() const { return rows_; }
  /// The memory that its factors take on the device.
  std::size_t bytes() const { return interior_.bytes() + floating_.bytes(); }

  /// Factors the stiffness. Returns false, and does nothing, where its own materials and supports
  /// have not changed. `held` marks entries of the whole mesh.
  bool condense(const Coefficients& coefficients, const std::vector<bool>& held);

  /// The diagonal of K_BB, and zero where that is held.
  const Eigen::VectorXd& diagonal() const { return diagonal_; }
  /// S times each column.
  Eigen::MatrixXd forces_of(const Eigen::MatrixXd& displacements);
  /// Nearly the inverse of S, for forces that are in balance.
  Eigen::VectorXd displacements_of(const Eigen::VectorXd& forces);

  /// -K_BI K_II^-1 f_I: what the forces on the interior put on a border that is held.
  Eigen::VectorXd carry(const Field& forces);
  /// Writes the displacements of the interior, for those of the border.
  void recover(const Field& forces, const Eigen::VectorXd& on_border, Field& u);

 private:
  Eigen::VectorXd own_part(const Field& field) const;
  void couple_border(const BlockMatrix& matrix);

  Submesh submesh_;
  std::vector<Id> border_;
  Eigen::VectorXi rows_;
  Eigen::VectorXi own_rows_;  ///< of the border, among those of all its nodes
  Groups pattern_;
  Cholesky interior_;
  Cholesky floating_;
  Eigen::SparseMatrix<double, Eigen::RowMajor> coupling_;  ///< the border's rows of K
  Eigen::VectorXd diagonal_;
  std::vector<double> condensed_for_;
};

}  // namespace voxfit::fem
