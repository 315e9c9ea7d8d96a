// The Pareto front between the loads: how much one must give up for another to fit better.
#pragma once

#include "src/problem/training.hpp"

namespace voxfit {

/// Needs the result's loads, and adds its front and any warnings. Leaves the surrogate's noise
/// fixed at the optimum.
void trace_front(const Genes& optimum, FullModel& full, Surrogate& surrogate, Coverage& coverage,
                 kernels::Device& device, const Job& job, Result& result);

}  // namespace voxfit
