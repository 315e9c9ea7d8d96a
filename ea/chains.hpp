// Draws from exp(-objective / 2) on the unit cube, by many Markov chains at once.
//
// The chains start as draws of the uniform prior, and are cooled to the target by reweighing,
// resampling and moving them. That gives separate basins their right shares from the start.
#pragma once

#include "ea/objective.hpp"

namespace voxfit::ea {

struct ChainOptions {
  Index draws = 1000;
  std::uint64_t seed = 0;
  double temperature = 1;  ///< divides the objective
};

struct Sample {
  std::vector<double> genes;  ///< draw after draw
  /// For each gene: split R-hat of the ranks, and the effective number of draws (Vehtari et al.,
  /// 2021).
  std::vector<double> r_hat;
  std::vector<double> effective;
  Index chains = 0;
  Index evaluations = 0;
};

/// Above this R-hat, the chains have not mixed.
inline constexpr double most_r_hat = 1.05;

/// `go_on` is asked often, and can cut the work short, which R-hat then shows.
Sample draw_sample(
    kernels::Device& device, const Objective& objective, Index gene_count,
    const ChainOptions& options, const std::function<bool()>& go_on = [] { return true; });

struct Mixing {
  double r_hat;
  double effective;
};

/// Split R-hat and the effective number of draws of one quantity, with the value of chain i at time
/// t in trace[t * chains + i].
Mixing judge_mixing(const std::vector<double>& trace, Index chains);

}  // namespace voxfit::ea
