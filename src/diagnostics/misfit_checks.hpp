// Where a fitted model misses the data by more than their noise.
#pragma once

#include "src/studies/result.hpp"

namespace voxfit {

/// The warnings. Needs the correlation of each load's residuals.
std::vector<std::string> judge_misfit(const Model& model,
                                      const std::vector<LoadSolution>& solutions);

}  // namespace voxfit
