// What was understood of a case, as `check` prints it.
#pragma once

#include "src/problem/problem.hpp"

namespace voxfit {

/// As in "ux = 0 mm, force in z = -100 N".
std::string conditions_of(const BoundarySpec& spec, const fem::Boundary& boundary);

std::string describe(const Problem& problem);

}  // namespace voxfit
