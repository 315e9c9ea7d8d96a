// Each load solved once, for given materials.
#pragma once

#include "src/studies/record.hpp"

namespace voxfit {

struct SolveResult : Record, Solution {};

SolveResult solve(
    const Analysis& analysis, const std::vector<Material>& materials, kernels::Device& device,
    const Job& job = {}, const StepObserver& observe = [](Index, Index, fem::Newmark&) {});

}  // namespace voxfit
