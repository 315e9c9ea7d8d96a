#pragma once

#include "src/job/job.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

/// Throws InputError where a fit could not fix anything.
void require_fittable(const Model& model);

/// Finds the parameters that the case gives as ranges.
Result fit(const Model& given, kernels::Device& device, const Job& job = {});

}  // namespace voxfit
