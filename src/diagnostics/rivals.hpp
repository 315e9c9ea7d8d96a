// Error bars describe one basin of the misfit, and the data may allow another.
#pragma once

#include "src/base/warnings.hpp"
#include "src/inference/estimates.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

/// Warns of a set that fits nearly as well as the optimum, far outside the error bars. It solves in
/// full at the suspects, which joins the basis.
void check_rivals(ReducedProblem& reduced, const Genes& optimum, const Estimates& estimates,
                  Warnings& warnings);

}  // namespace voxfit
