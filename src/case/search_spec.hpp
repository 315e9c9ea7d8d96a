// The [search] table of a case. It stands alone, since the optimiser must see nothing of the mesh.
#pragma once

#include "ea/options.hpp"
#include "src/base/types.hpp"

namespace voxfit {

struct SearchSpec {
  Index population = 128;
  Index generations = 60;  ///< at most, in a round
  std::uint64_t seed = 0;
  bool polish = true;
  ea::Algorithm algorithm = ea::Algorithm::fast_ep;
  bool in_full = false;  ///< whether every individual gets a full solve
  Index samples = 0;
  bool budget = true;  ///< whether a fit finds the errors that its surface and its mesh cause
};

}  // namespace voxfit
