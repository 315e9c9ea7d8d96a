// The misfit around the optimum, for the report.
#pragma once

#include "src/job/job.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

/// A section along each parameter, and then over the most correlated pairs. Each reaches as far as
/// the result's error bars make worth a look.
std::vector<MisfitSection> survey_landscape(const Surrogate& surrogate, const Genes& optimum,
                                            const Result& result, kernels::Device& device,
                                            const Job& job);

}  // namespace voxfit
