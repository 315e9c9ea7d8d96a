// Dense algebra that the solver does on the host.
#pragma once

#include <vector>

#include "kernels/runtime/portable.hpp"

namespace voxfit::fem {

using kernels::Index;

/// The lowest and the highest eigenvalue of a symmetric tridiagonal matrix. `beside` has at least
/// one value fewer than `diagonal`.
std::array<double, 2> extreme_eigenvalues(const std::vector<double>& diagonal,
                                          const std::vector<double>& beside);

/// Inverts a positive semi-definite matrix. Unknowns that depend on the others, as free motions
/// make some, are held at zero.
std::vector<double> invert_semidefinite(const std::vector<double>& matrix, Index size);

}  // namespace voxfit::fem
