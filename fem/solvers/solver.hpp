// Solves K u = f on a mesh, for one loading and one set of materials at a time. It owns the
// Stiffness, and builds only what the chosen method needs besides.
#pragma once

#include "fem/solvers/multigrid/multigrid.hpp"
#include "fem/solvers/relaxation/relax.hpp"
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
  /// adopts it goes on as if it had done that solve itself. Checkpoints store these bytes.
  struct SolverState {
    double lowest_eigenvalue;
    Id current;  ///< 1 where the eigenvalue is that of the present operator, or else 0
    std::uint16_t damping_level;  ///< of the multigrid cycle
    CycleKind cycle;
  };
  SolverState state() const;
  void adopt(const SolverState& solver_state);

  DoubleVector zero_vector() const { return stiffness_.zero_vector(); }

  /// Gives the held components of `u` their prescribed values.
  void prescribe(DoubleVector& u);

  /// Makes `u`, which is zero, a first guess for these values of this rank's held entries.
  void follow_supports(const std::vector<double>& held, DoubleVector& u);

  /// Improves the guess `u`, after `prescribe`. Zero stands for no guess. The result may contain
  /// any amount of the free motions.
  Convergence solve(DoubleVector& u, const Accuracy& accuracy);

  /// How many of the guesses that the next two take are improved in one pass.
  Index sides_abreast() const {
    return gradients_ && !relaxation_ ? multigrid_->sides_abreast() : 1;
  }

  /// Improves guesses at the derivatives of the solution `u`, as the materials change at each of
  /// the `rates`.
  std::vector<Convergence> solve_derivatives(const DoubleVector& u,
                                             std::span<const Elasticity> rates,
                                             std::span<DoubleVector> derivatives,
                                             const Accuracy& accuracy);

  /// Solves under other `forces`, with the held components that each `u` has. An empty vector
  /// stands for no forces.
  std::vector<Convergence> solve_for(std::span<const DoubleVector> forces,
                                     std::span<DoubleVector> u, const Accuracy& accuracy);
  Convergence solve_for(const DoubleVector& forces, DoubleVector& u, const Accuracy& accuracy) {
    return solve_for({&forces, 1}, {&u, 1}, accuracy)[0];
  }

  /// As the last `prepare` has set it.
  const Stiffness& stiffness() const { return stiffness_; }

  /// Empty except for the direct method and substructuring.
  const std::optional<Substructures>& substructures() const { return substructures_; }

  /// Frees a field's worth of memory until the next solve.
  void release_scratch() { residual_ = {}; }
  /// Frees the iteration's vectors likewise.
  void release_iteration() {
    if (gradients_) gradients_->release();
  }

  /// The relative error of a guess, for the price of one iteration.
  double estimate_error(DoubleVector& u);

  /// Called after each iteration.
  std::function<void(const Convergence&)> on_iteration = [](const Convergence&) {};

 private:
  /// `add_forces` gets a cleared vector.
  Equations equations(std::function<void(DoubleVector&)> add_forces, bool must_balance);
  Equations load_equations();
  void follow_supports(const Buffer<double>& values, double squares, DoubleVector& u);
  Residual measure_residual(bool must_balance);
  double force_scale(double reaction_norm) const;
  std::vector<Convergence> iterate(std::span<const Equations> equations, std::span<DoubleVector> u,
                                   const Accuracy& accuracy);
  std::uint16_t damping_level() const { return multigrid_ ? multigrid_->damping_level() : 0; }

  Device* device_;
  Stiffness stiffness_;
  // Either the factors, or multigrid with conjugate gradients, which relaxation needs for its
  // checks.
  std::optional<Substructures> substructures_;
  std::optional<Multigrid> multigrid_;
  std::optional<ConjugateGradients> gradients_;
  std::optional<Relaxation> relaxation_;

  const Loading* loading_ = nullptr;
  EigenvalueEstimate eigenvalue_;
  Buffer<double> prescribed_;      ///< at the stiffness's held entries
  double prescribed_squares_ = 0;  ///< their sum
  Buffer<Id> force_entries_;
  Buffer<double> force_values_;
  DoubleVector residual_;
  Buffer<double> every_fourth_;  ///< as kernels::MeasureForces takes it
  Buffer<double> reactions_;     ///< at the held entries, and padded with zeros
  Buffer<double> force_sums_;
};

}  // namespace voxfit::fem
