// The loop around the iterations of relaxation, which decides when they have converged.
#pragma once

#include "fem/solvers/iteration/conjugate_gradients.hpp"
#include "fem/solvers/relaxation/relaxation.hpp"

namespace voxfit::fem {

/// Gauss-Seidel's own steps hide its slowest modes, so its error is measured against a solution
/// that these two have improved.
struct ErrorCheck {
  ConjugateGradients* gradients;
  Preconditioner preconditioner;
};

/// Improves the guess `u`, and leaves its held components as they are.
Convergence relax(const Stiffness& stiffness, Relaxation& relaxation, const ErrorCheck& check,
                  const Equations& equations, DoubleVector& u, const Accuracy& accuracy);

}  // namespace voxfit::fem
