// Draws from the posterior, under priors that are uniform in the genes.
#pragma once

#include "src/inference/estimates.hpp"
#include "src/problem/training.hpp"

namespace voxfit {

/// Of one parameter's posterior.
struct Marginal {
  double median, low, high;  ///< the last two hold 95%
  double std;
  double r_hat;
  double effective_draws;
};

struct Posterior {
  Eigen::MatrixXd genes;  ///< a column for each draw
  std::vector<Marginal> marginals;
  Index chains = 0;
  double temperature = 1;  ///< what chi2 was divided by
  ReducedError error;      ///< at the least certain draws
  bool confirmed = false;  ///< whether full solves there agreed with the reduced problem
  Index evaluations = 0;
};

/// `solution` and `estimates` are those at the optimum.
Posterior sample_posterior(Training& training, const SearchSpec& spec, const Genes& optimum,
                           const Solution& solution, const Estimates& estimates);

}  // namespace voxfit
