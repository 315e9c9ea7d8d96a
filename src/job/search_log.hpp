// The course of a search, as a checkpoint stores it and the results show it.
#pragma once

#include "ea/population.hpp"
#include "src/base/types.hpp"

namespace voxfit {

struct Generation {
  Index round;
  Index evaluations;
  Index full_solves;
  double best;  ///< the deviance on the reduced model of that round
};

/// A search on the reduced model, up to the next full solve.
struct Round {
  Genes genes;  ///< the best after the polish
  double deviance;
};

struct SearchLog {
  std::vector<Generation> generations;
  std::vector<Round> rounds;
  std::vector<ea::Individual> population;  ///< empty until the search has ended
};

}  // namespace voxfit
