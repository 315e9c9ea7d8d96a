// The Pareto front between the loads: how much one must give up for another to fit better.
#pragma once

#include "src/studies/fit.hpp"

namespace voxfit {

/// Adds the front, and any warnings, to the result of a fit that has found its optimum. Leaves the
/// reduced problem's noise fixed there.
void trace_front(Training& training, const SearchSpec& spec, FitResult& result);

}  // namespace voxfit
