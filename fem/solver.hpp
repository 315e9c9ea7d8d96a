// Solves K u = f on a mesh, for one loading and one set of materials at a time.
#pragma once

#include "fem/conjugate_gradients.hpp"
#include "fem/relaxation.hpp"

namespace voxfit::fem {

class Solver {
 public:
  Solver(Device& device, const Mesh& mesh, const SolverOptions& options = {});

  /// Sets what the following solves are for. Keeps a reference to the loading, and a copy of its
  /// present values.
  void prepare(const Loading& loading, const std::vector<Lame>& materials);

  /// Makes what follows the next `prepare` independent of all earlier solves, to the bit.
  void start_afresh();

  /// What a solve leaves behind for the next. After the same calls of `prepare`, a solver that
  /// adopts it goes on as if it had done that solve itself.
  struct Experience {
    double lowest_eigenvalue;
    Id current;
    Id cautions;
  };
  Experience experience() const;
  void adopt(const Experience& experience);

  ExactVector zero_vector() const;

  /// Gives the held components of `u` their prescribed values.
  void prescribe(ExactVector& u) { assign(held_, u); }

  /// Improves the guess `u`, after `prescribe`. The result may contain any amount of the free
  /// motions.
  Convergence solve(ExactVector& u, const Accuracy& accuracy);

  /// Improves the guess `derivative` of the solution `u` as the materials change at `rates`.
  Convergence solve_derivative(const ExactVector& u, const std::vector<Lame>& rates,
                               ExactVector& derivative, const Accuracy& accuracy);

  /// Solves under other `forces`, with the held components that `u` has.
  Convergence solve_for(const ExactVector& forces, ExactVector& u, const Accuracy& accuracy);

  /// Frees a field's worth of memory until the next solve.
  void release_scratch() { residual_ = {}; }

  /// The relative error of a guess, for the price of one multigrid cycle.
  double estimate_error(ExactVector& u);

  /// The residual of zero displacements at all free components.
  double load_norm();

  /// Called after each iteration.
  std::function<void(const Convergence&)> on_iteration = [](const Convergence&) {};

 private:
  struct DeviceEntries {
    Buffer<Id> entries;
    Buffer<double> values;
  };

  void assign(const DeviceEntries& sparse, ExactVector& vector);
  double norm(const ExactVector& vector);
  /// `add_forces` gets a cleared vector.
  Equations equations(std::function<void(ExactVector&)> add_forces, bool must_balance);
  double imbalance(double reaction_norm);
  Equations load_equations();
  Convergence iterate(const Equations& equations, ExactVector& u, const Accuracy& accuracy);
  Convergence relax(const Equations& equations, ExactVector& u, const Accuracy& accuracy);
  double measure_error(Equations equations, const ExactVector& u);

  Device* device_;
  Multigrid multigrid_;
  ConjugateGradients gradients_;
  std::optional<Relaxation> relaxation_;
  const Loading* loading_ = nullptr;
  std::vector<Lame> materials_;
  DeviceEntries held_;
  DeviceEntries forces_;
  ExactVector residual_;
  Buffer<double> every_fourth_;
  Buffer<double> sum_;
};

}  // namespace voxfit::fem
