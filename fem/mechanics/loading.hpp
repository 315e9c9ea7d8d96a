// One load: the supports and forces that its boundaries add up to, and their reactions.
#pragma once

#include <Eigen/Core>

#include "fem/mechanics/free_motions.hpp"
#include "fem/mechanics/terms.hpp"
#include "fem/mesh/boundary.hpp"

namespace voxfit::fem {

/// Values at some entries of a flat field, as `entry_of` numbers them. Sorted by entry.
struct Entries {
  std::vector<Id> entries;
  std::vector<double> values;

  /// Leaves the other entries of the field as they are.
  void write_to(Field& field) const;
};

/// A field at a loading's `boundary_nodes`, which is all that its forces depend on.
struct BoundaryValues {
  Field at_nodes;
};

/// With inertia no motion is free, and forces need not balance.
enum class Regime { statics, dynamics };

/// Vectors over the held entries, and reactions, are always those of the whole mesh.
class Loading {
 public:
  /// All ranks of the mesh call it. Throws ModelError where boundaries contradict each other or
  /// forces drive a free motion.
  Loading(const Mesh& mesh, const std::vector<Boundary>& boundaries,
          Regime regime = Regime::statics);

  /// On this rank's share of the mesh.
  const Entries& held() const { return own_held_; }
  /// The force on a shared node is its owner's.
  const Entries& forces() const { return own_forces_; }
  /// Every boundary's nodes, in order. The entries of the next two number nodes as these do.
  const std::vector<Cell>& nodes() const { return nodes_; }
  const Entries& whole_held() const { return held_; }
  const Entries& whole_forces() const { return forces_; }
  const FreeMotions& free_motions() const { return free_motions_; }

  /// Where a held component of a node stands in `whole_held`.
  Index place_of_held(const Cell& node, Index component) const;
  /// Replaces the values of `whole_held`.
  void prescribe(std::vector<double> values);
  /// This rank's share of other values at the held entries.
  Entries share_of(const Eigen::VectorXd& held) const;
  /// The values of a field of forces at the held entries.
  Eigen::VectorXd at_held(const Mesh& mesh, const Field& forces) const;

  /// Whether the supports only shift the solid, so that every force is zero.
  bool only_shifts() const;
  /// Whether nothing moves at all.
  bool is_idle() const;

  /// On this rank's share, in order: those with a force, and those of the elements at held nodes.
  const std::vector<Id>& boundary_nodes() const { return boundary_nodes_; }
  BoundaryValues boundary_values(const Field& field) const;
  const kernels::Node<double>& value_at(const BoundaryValues& u, Id node) const;
  /// That of the forces on this rank's share.
  double work(const BoundaryValues& u) const;

  /// The norm of the residual for zero displacements at all free components.
  double norm(const Mesh& mesh, const Elasticity& materials) const;

  /// Row 3b + c stands for component c of boundary b's force. The moments of the boundaries that
  /// have a pivot follow in the same way.
  Index reaction_rows() const { return reaction_offsets_.size(); }

  /// What each term adds to the reactions per unit of its constant: a column for each term. More
  /// rows follow the reactions', with the supports' work on each column of `lifts`, which are
  /// displacements of the held entries.
  Eigen::MatrixXd reaction_terms(const Mesh& mesh, const Terms& terms, const BoundaryValues& u,
                                 const Eigen::MatrixXd& lifts) const;
  /// K u at each held entry.
  Eigen::VectorXd support_forces(const Mesh& mesh, const Elasticity& materials,
                                 const BoundaryValues& u) const;

  /// What forces at the held entries add to each row of the reactions.
  Eigen::VectorXd row_sums(const Eigen::VectorXd& forces) const;
  /// Its transpose: the weight of each held entry's force in a weighted sum of the reactions.
  Eigen::VectorXd support_weights(const Eigen::VectorXd& row_weights) const;
  /// The part of the reactions that takes up forces applied to held components.
  const Eigen::VectorXd& reaction_offsets() const { return reaction_offsets_; }
  /// Equilibrium gives one boundary's reaction in each direction from the others'. As matrix *
  /// reactions + offsets, it changes no exact solution's, and mends those of a reduced model.
  struct Balance {
    Eigen::MatrixXd matrix;
    Eigen::VectorXd offsets;
  };
  /// For supports that move by combinations of the columns of `lifts`.
  Balance balance(const Eigen::MatrixXd& lifts) const;

  /// The force that each boundary's held components put on the specimen, and then the moments.
  /// Boundaries that hold the same component of a node share its force equally. `amplitude` scales
  /// the applied forces.
  std::vector<Point> reactions(const Mesh& mesh, const Elasticity& materials,
                               const BoundaryValues& u, double amplitude = 1) const;
  std::vector<Point> reactions(const Mesh& mesh, const Elasticity& materials, const Field& u,
                               double amplitude = 1) const {
    return reactions(mesh, materials, boundary_values(u), amplitude);
  }

 private:
  /// The fraction of a held entry's force that goes to one row of the reactions.
  struct Share {
    Id entry;
    Id row;
    double fraction = 1;
    Id place = 0;           ///< in `held_`
    Id moment_row = no_id;  ///< the first of three, where its boundary has a pivot
    Point lever{};          ///< the moment of a unit force

    /// Calls visit(row, weight) for each row that it adds to.
    template <class Visit>
    void for_rows(const Visit& visit) const {
      visit(row, 1.0);
      for (Id c = 0; c < 3 && moment_row != no_id; ++c) visit(moment_row + c, lever[c]);
    }
  };
  /// An element with a held corner. Corner k's shares start at first_share[k], if it has any.
  struct Supported {
    Id element;
    std::array<Id, 8> first_share;
    std::array<Id, 8> places;  ///< of its corners in `boundary_nodes_`
  };

  void hold(const std::vector<Boundary>& boundaries);
  void add_moments(const Mesh& mesh, const std::vector<Boundary>& boundaries);
  void take_share(const Mesh& mesh);
  void list_boundary_nodes(const Mesh& mesh);
  /// The first place in `boundary_nodes_` that is not before the node.
  Id boundary_place(Id node) const;
  template <class LawsOf, class Visit>
  void for_shares(const Mesh& mesh, const BoundaryValues& u, const LawsOf& laws_of,
                  const Visit& visit) const;
  void require_balance(const Mesh& mesh) const;

  std::vector<Cell> nodes_;
  Entries held_;
  Entries forces_;
  Entries own_held_;
  Entries own_forces_;
  std::vector<Id> places_;  ///< of `own_held_` in `held_`
  FreeMotions free_motions_;
  std::vector<Share> shares_;  ///< sorted by entry
  std::vector<Supported> supported_;
  std::vector<Id> boundary_nodes_;

  Index force_rows_;
  Eigen::VectorXd reaction_offsets_;
};

}  // namespace voxfit::fem
