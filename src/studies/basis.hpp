// A reduced problem that is right all over the ranges.
#pragma once

#include "src/problem/training.hpp"
#include "src/studies/design.hpp"

namespace voxfit {

/// Its verdict is whether the accuracy was reached.
struct Basis : Verdict {
  Genes best;               ///< the best fit, whose sigma, rigid motion and weights all sets share
  ReducedError error = {};  ///< at rows that had no say in the basis
};

/// Covers the ranges, and checks rows of the design. Where they fail, it aims higher.
Basis build_basis(const Design& design, double accuracy, Training& training);

}  // namespace voxfit
