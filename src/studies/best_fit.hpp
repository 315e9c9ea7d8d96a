// The optimum of a fit: the search that its case asks for, with the modes of any measured
// boundaries.
#pragma once

#include "src/base/warnings.hpp"
#include "src/optimise/optimum.hpp"
#include "src/problem/support_fit.hpp"

namespace voxfit {

struct BestFit : Optimum {
  std::vector<LoadSolution> loads = {};  ///< there; empty for those without measurements

  SearchLog log = {};
  Index evaluations = 0;
  bool out_of_time = false;  ///< whether that is why it was not found
};

/// Fails the verdict where the optimum was not found.
BestFit find_best_fit(ReducedProblem& reduced, SupportFit& supports, const SearchSpec& spec,
                      Verdict& verdict);

}  // namespace voxfit
