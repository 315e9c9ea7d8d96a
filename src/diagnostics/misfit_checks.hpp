// Where a fitted model misses the data by more than their noise.
#pragma once

#include "src/diagnostics/yardstick.hpp"
#include "src/inference/covariance.hpp"

namespace voxfit {

/// Passes over the `blameless` loads. Returns whether the model clearly explains the points of
/// every load.
bool check_misfit(const std::vector<Experiment>& experiments, const Solution& solution,
                  const Covariance& covariance, const Yardstick& yardstick,
                  const std::vector<Index>& blameless, Warnings& warnings);

/// Takes back the guesses at a mix-up of units or axes, which a fit that explains the points has
/// disproved.
void withdraw_mix_ups(Warnings& warnings);

/// For a chi2 from a reduced problem, which holds a robust loss's weights fixed. `where` is as in
/// "the sweep".
void warn_of_weighted_chi2(const std::vector<Experiment>& experiments, std::string_view where,
                           Warnings& warnings);

}  // namespace voxfit
