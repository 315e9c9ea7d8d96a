// Conjugate gradients in single precision, with the solution and its residual in double.
#pragma once

#include <functional>

#include "fem/convergence.hpp"
#include "fem/loading.hpp"
#include "fem/multigrid.hpp"
#include "kernels/vectors.hpp"

namespace voxfit::fem {

class Solver {
 public:
  Solver(Device& device, const Mesh& mesh);

  /// Sets what the following solves are for.
  void prepare(const Loading& loading, const std::vector<Lame>& materials);

  ExactVector zero_vector() const;

  /// Gives the held components of `u` their prescribed values.
  void prescribe(ExactVector& u) { assign(held_, u); }

  /// Improves the guess `u`, after `prescribe`. The result may contain any amount of the free
  /// motions.
  Convergence solve(ExactVector& u, const Accuracy& accuracy);

  /// Improves the guess `derivative` of the solution `u` as the materials change at `rates`.
  Convergence solve_derivative(const ExactVector& u, const std::vector<Lame>& rates,
                               ExactVector& derivative, const Accuracy& accuracy);

  /// The residual of zero displacements at all free components.
  double load_norm();

  /// Called after each iteration.
  std::function<void(const Convergence&)> on_iteration;

 private:
  struct DeviceEntries {
    Buffer<Id> entries;
    Buffer<double> values;
  };
  /// Adds the applied forces to a cleared vector.
  using Forces = std::function<void(ExactVector&)>;

  void assign(const DeviceEntries& sparse, ExactVector& vector);
  double norm(const ExactVector& vector);
  double exact_residual(const Forces& forces, const ExactVector& u);
  Convergence iterate(const Forces& forces, ExactVector& u, const Accuracy& accuracy);
  kernels::CgSums measure(const Vector& z);
  void advance(const Vector& z, double beta, double unit, ExactVector& u);

  Device* device_;
  Multigrid multigrid_;
  std::vector<Lame> materials_;
  DeviceEntries held_;
  DeviceEntries forces_;
  ExactVector exact_residual_;
  Vector residual_;
  Vector direction_;
  Vector product_;
  Buffer<kernels::CgSums> sums_;
  Buffer<double> sum_;
  /// Of the preconditioned stiffness, as the last long solve found it.
  double lowest_eigenvalue_ = 0.01;
};

}  // namespace voxfit::fem
