// Solves K u = f on a mesh, for one loading and one set of materials at a time.
#pragma once

#include "fem/solvers/relaxation/relaxation.hpp"
#include "fem/solvers/substructure/refinement.hpp"

namespace voxfit::fem {

class Solver {
 public:
  /// Keeps a reference to the mesh. Where that is a rank's share, all ranks make the same calls.
  Solver(Device& device, const Mesh& mesh, const SolverOptions& options = {},
         const Resources& resources = {});

  /// Sets what the following solves are for. Keeps a reference to the loading, and a copy of its
  /// present values. Relaxation takes no `inertia`, which is as in Coefficients.
  void prepare(const Loading& loading, const Elasticity& materials,
               const std::vector<double>& inertia = {});

  /// Makes what follows the next `prepare` independent of all earlier solves, to the bit.
  void start_afresh();

  /// What a solve leaves behind for the next. After the same calls of `prepare`, a solver that
  /// adopts it goes on as if it had done that solve itself.
  struct SolverState {
    double lowest_eigenvalue;
    Id current;
    Id cautions;
  };
  SolverState state() const;
  void adopt(const SolverState& solver_state);

  DoubleVector zero_vector() const;

  /// Gives the held components of `u` their prescribed values.
  void prescribe(DoubleVector& u) { assign(held_, u); }

  /// Improves the guess `u`, after `prescribe`. The result may contain any amount of the free
  /// motions.
  Convergence solve(DoubleVector& u, const Accuracy& accuracy);

  /// Improves the guess `derivative` of the solution `u` as the materials change at `rates`.
  Convergence solve_derivative(const DoubleVector& u, const Elasticity& rates,
                               DoubleVector& derivative, const Accuracy& accuracy);

  /// Solves under other `forces`, with the held components that `u` has.
  Convergence solve_for(const DoubleVector& forces, DoubleVector& u, const Accuracy& accuracy);

  /// forces -= K u, for any materials. With several ranks each gets a part of a shared node's
  /// force.
  void subtract_product(const Elasticity& materials, const DoubleVector& u, DoubleVector& forces) {
    multigrid_.hierarchy().subtract_product(materials, u, forces);
  }
  void clear_held(DoubleVector& vector) const { multigrid_.hierarchy().clear_held(vector); }
  /// Over all ranks.
  double dot(const DoubleVector& a, const DoubleVector& b);

  /// Only for the direct method and substructuring.
  const std::optional<Substructures>& substructures() const { return substructures_; }

  /// Frees a field's worth of memory until the next solve.
  void release_scratch() { residual_ = {}; }

  /// The relative error of a guess, for the price of one iteration.
  double estimate_error(DoubleVector& u);

  /// The residual of zero displacements at all free components.
  double load_norm();

  /// Called after each iteration.
  std::function<void(const Convergence&)> on_iteration = [](const Convergence&) {};

 private:
  struct DeviceEntries {
    Buffer<Id> entries;
    Buffer<double> values;
  };

  void assign(const DeviceEntries& sparse, DoubleVector& vector);
  double norm(const DoubleVector& vector) { return std::sqrt(dot(vector, vector)); }
  /// `add_forces` gets a cleared vector.
  Equations equations(std::function<void(DoubleVector&)> add_forces, bool must_balance);
  double imbalance(double reaction_norm);
  Equations load_equations();
  Convergence iterate(const Equations& equations, DoubleVector& u, const Accuracy& accuracy);
  Convergence relax(const Equations& equations, DoubleVector& u, const Accuracy& accuracy);
  double measure_error(Equations equations, const DoubleVector& u);

  Device* device_;
  const Mesh* mesh_;
  std::optional<Substructures> substructures_;
  Multigrid multigrid_;
  ConjugateGradients gradients_;
  std::optional<Relaxation> relaxation_;
  const Loading* loading_ = nullptr;
  Elasticity materials_;
  KnownSpectrum spectrum_;
  DeviceEntries held_;
  DeviceEntries forces_;
  DoubleVector inertia_;  ///< empty in statics
  DoubleVector residual_;
  Buffer<double> every_fourth_;
  Buffer<double> sum_;
};

}  // namespace voxfit::fem
