// Preconditioned conjugate gradients for A u = f. With the residual r and the preconditioner B,
//   z = B r,   p = z + beta p,   alpha = p r / (p A p),   u += alpha p,   r -= alpha A p.
// The recurrence runs in single precision. u is kept in double precision, and r is now and then
// replaced by f - A u in double, so the result is as exact as if all were.
#pragma once

#include "fem/solvers/iteration/equations.hpp"
#include "kernels/algebra/vectors.hpp"

namespace voxfit::fem {

/// An approximate inverse B of a Stiffness's single-precision operator, whose largest eigenvalues
/// times that operator's are near 1.
struct Preconditioner {
  /// B times the forces, and zero where held. The result lasts until the next call.
  std::function<const SingleVector&(const SingleVector& forces)> apply;
  /// Called where B has turned out not to be positive definite.
  std::function<void()> damp;
  /// Told the lowest eigenvalue that is known so far. Returns whether B has changed to suit it.
  std::function<bool(double lowest)> suit = [](double /*lowest*/) { return false; };
};

/// Holds the iteration's three vectors from one solve to the next.
class ConjugateGradients {
 public:
  ConjugateGradients(Device& device, const Mesh& mesh);

  /// Improves the guess `u`, and leaves its held components as they are.
  Convergence solve(const Stiffness& stiffness, const Preconditioner& preconditioner,
                    const Equations& equations, DoubleVector& u, const Accuracy& accuracy);

 private:
  kernels::CgSums measure(const SingleVector& z);
  void advance(const Stiffness& stiffness, const SingleVector& z, double beta, double unit,
               DoubleVector& u);
  void balance_work(const Stiffness& stiffness, double unit, DoubleVector& u);

  Device* device_;
  Communicator comm_;
  SingleVector residual_;
  SingleVector direction_;
  SingleVector product_;
  Buffer<kernels::CgSums> sums_;
};

}  // namespace voxfit::fem
