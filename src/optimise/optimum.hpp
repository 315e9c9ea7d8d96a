// The optimum of the full problem, by searches on its surrogate and full solves at their results.
#pragma once

#include <optional>

#include "src/optimise/search.hpp"

namespace voxfit {

struct Optimum {
  Genes genes;   ///< the enrichment's incumbent
  bool solved;   ///< whether every full solve on the way converged
  bool settled;  ///< whether it stayed put, and the surrogate agreed with the full solves there

  bool found() const { return solved && settled; }
};

/// Searches, polishes, enriches and confirms, until the best stays put. `near` is where the optimum
/// is already known to be. With an effort that is not exact, it ends before it would confirm.
Optimum find_optimum(Search& search, Enrichment& enrichment, const std::optional<Genes>& near = {},
                     Effort effort = Effort::exact);

}  // namespace voxfit
