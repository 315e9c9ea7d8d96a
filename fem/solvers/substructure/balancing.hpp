// The interface's preconditioner: balancing domain decomposition (Mandel, 1993).
//
// Each subdomain answers its share of the forces as if it floated on soft springs. Before and after
// that, a coarse solve moves its bodies as rigid ones: the face-connected components of it that are
// of like stiffness. Shares go by stiffness, so that a contrast between subdomains does no harm.
#pragma once

#include "fem/solvers/substructure/interface.hpp"

namespace voxfit::fem {

class Balancing {
 public:
  /// Keeps references to both.
  Balancing(kernels::Device& device, Interface& interface);

  /// After the subdomains were condensed. `changed` is 0 for those that stayed as they were.
  void update(const Elasticity& materials, const std::vector<std::uint8_t>& changed);

  /// Displacements that nearly balance these forces.
  Eigen::VectorXd apply(const Eigen::VectorXd& forces);

 private:
  using Sparse = Eigen::SparseMatrix<double, Eigen::RowMajor>;

  /// How a body's rigid motion moves one node of the interface.
  struct BodyMotion {
    Id place;
    Id body;
    Point weights;
    Point arm;  ///< from the body's centre
  };

  /// A subdomain's view of the coarse space.
  struct Local {
    std::vector<BodyMotion> body_motions;  ///< one for each node of its border
    Eigen::VectorXd weights;
    Eigen::VectorXi columns;  ///< of the motions that reach its border
    Sparse motions;
    Eigen::MatrixXd forces;  ///< S times each of `motions`
  };

  void number_bodies(const Elasticity& materials);
  void weigh_motions();
  void project(Index s, bool changed);
  void factor_coarse();

  kernels::Device* device_;
  Interface* interface_;
  Index bodies_ = 0;  ///< the number on all ranks
  std::vector<Local> locals_;
  Sparse motions_;  ///< on the interface: three translations and three rotations for each body
  std::optional<Cholesky> coarse_;
};

}  // namespace voxfit::fem
