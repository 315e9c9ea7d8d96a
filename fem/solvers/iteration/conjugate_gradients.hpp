// Preconditioned conjugate gradients for A u = f. With the residual r and the preconditioner B,
//   z = B r,   p = z + beta p,   alpha = p r / (p A p),   u += alpha p,   r -= alpha A p.
// The recurrence runs in single precision. u is kept in double precision, and r is now and then
// replaced by f - A u in double, so the result is as exact as if all were.
#pragma once

#include "fem/solvers/iteration/equations.hpp"
#include "kernels/algebra/vectors.hpp"

namespace voxfit::fem {

/// A vector for each right side.
using Sides = std::vector<const SingleVector*>;

/// An approximate inverse B of a Stiffness's single-precision operator, whose largest eigenvalues
/// times that operator's are near 1.
struct Preconditioner {
  /// B times the forces, and zero where held. The result lasts until the next call.
  std::function<Sides(const Sides& forces)> apply;
  /// Called where B has turned out not to be positive definite.
  std::function<void()> damp;
  /// Told the lowest eigenvalue that is known so far. Returns whether B has changed to suit it.
  std::function<bool(double lowest)> suit = [](double /*lowest*/) { return false; };
};

/// Holds the iteration's vectors from one solve to the next.
class ConjugateGradients {
 public:
  /// For this operator, or another on the same mesh and device.
  explicit ConjugateGradients(const Stiffness& stiffness);

  /// Improves each guess in `u` for its equations, and leaves its held components as they are. They
  /// have the same operator, and share each call of the preconditioner.
  std::vector<Convergence> solve(const Stiffness& stiffness, const Preconditioner& preconditioner,
                                 std::span<const Equations> equations, std::span<DoubleVector> u,
                                 const Accuracy& accuracy);
  Convergence solve(const Stiffness& stiffness, const Preconditioner& preconditioner,
                    const Equations& equations, DoubleVector& u, const Accuracy& accuracy) {
    return solve(stiffness, preconditioner, {&equations, 1}, {&u, 1}, accuracy)[0];
  }

  /// Frees the vectors until the next solve.
  void release() { vectors_.clear(); }

 private:
  struct Vectors {
    SingleVector residual, direction, product;
    Buffer<kernels::CgSums> sums;  ///< of each stretch, until the first gets those of all
  };
  class Descent;

  void reserve(Index sides);

  Device* device_;
  Index capacity_;
  Index stretches_;
  std::vector<Vectors> vectors_;  ///< for each side so far
};

}  // namespace voxfit::fem
