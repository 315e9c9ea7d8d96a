#pragma once

#include "kernels/runtime/portable.hpp"

namespace voxfit::ea {

using kernels::Index;

enum class Algorithm { fast_ep, classical_ep, genetic, nsga2 };

struct Options {
  Index size = 100;
  std::uint64_t seed = 0;
  double first_step = 0.1;  ///< the first size of evolutionary programming's mutations
  /// Without a floor the steps collapse long before the genes converge.
  double least_step = 1e-5;
  Algorithm algorithm = Algorithm::fast_ep;
  Index objectives = 1;  ///< only NSGA-II takes more
  /// A search has converged when the last third of its generations gained less than this; 0 for
  /// never. With one objective, the median of that time must be as close to the best.
  double tolerance = 0;
};

}  // namespace voxfit::ea
