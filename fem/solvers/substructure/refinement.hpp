// Iterative refinement: u += (the factors' solution for f - A u). The size of the next correction
// tells how exact a solution by elimination is.
#pragma once

#include "fem/solvers/iteration/equations.hpp"
#include "fem/solvers/substructure/substructures.hpp"

namespace voxfit::fem {

/// Corrects `u` for its residual, until the next correction is within the accuracy. Iterations are
/// those on the interface, and at least one for each correction.
Convergence refine(const Stiffness& stiffness, Substructures& substructures,
                   const Equations& equations, DoubleVector& u, const Accuracy& accuracy);

}  // namespace voxfit::fem
