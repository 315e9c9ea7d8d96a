// A load's equations, projected on a few full solutions.
//
// The stiffness is linear in every material's constants, so each term is projected once and any
// materials then cost one small solve. A field is given by coordinates. The first multiplies the
// prescribed displacements, the next are the amounts of any modes of the supports, and the others
// multiply the basis vectors, which are zero where held.
#pragma once

#include <functional>

#include "fem/mechanics/loading.hpp"
#include "fem/reduced/projector.hpp"

namespace voxfit::fem {

class ReducedModel {
 public:
  /// What the model tracks of each of its fields.
  struct Reading {
    BoundaryValues boundary;
    Eigen::VectorXd samples;  ///< any linear function of the field
  };
  using Observer = std::function<Reading(const DoubleVector&)>;
  /// Runs the work that fills a new vector's projections, or takes them from a checkpoint.
  using Memo = std::function<void(const std::function<void()>& work, Eigen::MatrixXd& projections)>;

  /// Keeps references to all but the functions.
  ReducedModel(Device& device, const Projector& projector, const Mesh& mesh, const Loading& loading,
               Observer observer, Memo memo);

  /// The number of basis vectors.
  Index size() const { return basis_.size(); }
  Index modes() const { return lifts_.cols() - 1; }
  Index coordinate_count() const { return forces_.size(); }

  /// Lets the held entries move by any multiple of `shape` too. The basis stays.
  void add_mode(const Eigen::VectorXd& shape);
  /// The displacement of each held entry.
  Eigen::VectorXd held(const Eigen::VectorXd& coordinates) const {
    return lifts_ * coordinates.head(lifts_.cols());
  }

  /// With no amount of any mode.
  Eigen::VectorXd solve(const Eigen::VectorXd& constants) const;
  /// What a unit amount of each mode adds to that: a column for each.
  Eigen::MatrixXd mode_responses(const Eigen::VectorXd& constants) const;
  /// How the solution changes with the constants, at fixed supports: a column for each column of
  /// `rates`.
  Eigen::MatrixXd derivatives(const Eigen::VectorXd& constants, const Eigen::VectorXd& coordinates,
                              const Eigen::MatrixXd& rates) const;

  /// The field at its free components, and zero at the held ones.
  void expand(const Eigen::VectorXd& coordinates, DoubleVector& u) const;

  /// Adds what the field `u` has beyond its approximation `coordinates`, and overwrites `u`. The
  /// correction is nearly orthogonal to the basis in energy, and loses nothing that matters when
  /// stored in single precision. The approximation may be from a smaller basis.
  void enrich(DoubleVector& u, const Eigen::VectorXd& coordinates,
              const Eigen::VectorXd& constants);

  const SingleVector& basis(Index i) const { return basis_[i]; }
  /// The field of one of the coordinates before the basis's, which is zero except where held.
  SingleVector lift(Index coordinate) const;
  /// It lasts until the next call of any member.
  const Eigen::MatrixXd& stiffness(const Eigen::VectorXd& constants) const;

  /// Each term's matrix, with a row and a column for each coordinate.
  const std::vector<Eigen::MatrixXd>& terms() const { return terms_; }
  const Eigen::VectorXd& forces() const { return forces_; }
  /// A column for each coordinate.
  const Eigen::MatrixXd& observations() const { return observations_; }
  /// A reaction is its offset + coordinates' * its terms * constants. They are in balance.
  const Eigen::MatrixXd& reaction_terms(Index row) const { return reactions_[row]; }
  double reaction_offset(Index row) const { return balance_.offsets(row); }

 private:
  void combine(const Eigen::VectorXd& coordinates, bool add, DoubleVector& u) const;
  /// Adds a coordinate before the one at `place`. `projections` are those of its field on the
  /// basis.
  void insert(Index place, const DoubleVector& field, const Eigen::MatrixXd& projections);
  void balance_reactions();

  Device* device_;
  const Projector* projector_;
  const Mesh* mesh_;
  const Loading* loading_;
  Observer observer_;
  Memo memo_;
  Eigen::MatrixXd lifts_;  ///< at the held entries: the prescribed displacements, and the modes
  std::vector<SingleVector> basis_;
  Buffer<const kernels::Node<float>*> basis_table_;
  std::vector<Eigen::MatrixXd> terms_;
  Eigen::VectorXd forces_;
  Eigen::MatrixXd observations_;
  std::vector<Eigen::MatrixXd> unbalanced_;  ///< for each coordinate: [reaction][term]
  std::vector<Eigen::MatrixXd> reactions_;
  Loading::Balance balance_;
  // The last sum of the terms, since a step of a polish asks for it several times.
  mutable Eigen::VectorXd summed_constants_;
  mutable Eigen::MatrixXd sum_;
};

}  // namespace voxfit::fem
