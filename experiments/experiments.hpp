// Each experiment prints a table, and returns whether its checks held.
#pragma once

#include "kernels/device.hpp"
#include "src/case/case.hpp"

namespace voxfit::experiments {

/// Fast evolutionary programming on four functions, beside its published means.
bool evolution(kernels::Device& device, Index runs);

/// The main kernels and a whole solve.
bool time_kernels(kernels::Device& device, const std::string& model_name);

}  // namespace voxfit::experiments
