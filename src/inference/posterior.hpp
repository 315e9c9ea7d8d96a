// Draws from the posterior, under priors that are uniform in the genes.
#pragma once

#include "src/problem/training.hpp"

namespace voxfit {

/// Needs the result's loads and parameters, and adds its posterior and any warnings.
void sample_posterior(const Genes& optimum, const Surrogate& surrogate, Coverage& coverage,
                      kernels::Device& device, const Job& job, Result& result);

}  // namespace voxfit
