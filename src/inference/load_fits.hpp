// The parameters that each load gives alone. The steps of an elastic test agree within their
// errors.
#pragma once

#include "src/inference/covariance.hpp"
#include "src/inference/estimates.hpp"
#include "src/inference/refit.hpp"

namespace voxfit {

struct LoadFit {
  Index load;
  /// For each parameter. Those that the load leaves open are not `identifiable`.
  std::vector<Estimate> parameters = {};
};

/// For each measured load whose refit settles, where there are several. `covariance` is that of the
/// joint fit.
std::vector<LoadFit> refit_loads(Refitter& refitter, const Covariance& covariance);

}  // namespace voxfit
