// Iterative refinement, which is what tells how exact a solution by elimination is.
#pragma once

#include "fem/solvers/multigrid/conjugate_gradients.hpp"
#include "fem/solvers/substructure/substructures.hpp"

namespace voxfit::fem {

/// Corrects `u` for its residual, until the next correction is within the accuracy. Iterations are
/// those on the interface, and at least one for each correction.
Convergence refine(Device& device, const Equations& equations, Substructures& substructures,
                   DoubleVector& u, const Accuracy& accuracy);

}  // namespace voxfit::fem
