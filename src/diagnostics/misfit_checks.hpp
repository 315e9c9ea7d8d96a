// Where a fitted model misses the data by more than their noise.
#pragma once

#include "src/inference/covariance.hpp"

namespace voxfit {

void check_misfit(const std::vector<Experiment>& experiments, const Solution& solution,
                  const Covariance& covariance, Warnings& warnings);

/// For a chi2 from a reduced problem, which holds a robust loss's weights fixed. `where` is as in
/// "the sweep".
void warn_of_weighted_chi2(const std::vector<Experiment>& experiments, std::string_view where,
                           Warnings& warnings);

}  // namespace voxfit
