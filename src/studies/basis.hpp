// A reduced model that is right all over the ranges.
#pragma once

#include "src/problem/training.hpp"
#include "src/studies/design.hpp"

namespace voxfit {

struct Basis {
  Genes best;  ///< the best fit, whose sigma, rigid motion and weights all sets share
  Gap gap;     ///< at rows that had no say in the basis
  std::optional<std::string> failure = {};
};

/// Covers the ranges, and checks rows of the design. Where they fail, it aims higher.
Basis build_basis(const Design& design, double accuracy, Surrogate& surrogate, Coverage& coverage);

}  // namespace voxfit
