// Parameters that have one value in all specimens.
//
// Each fit gives a normal likelihood N(x_i, C_i), with its whole budget in C_i. The shared values
// are the mean of the x_i with the weights (C_i + tau^2)^-1, where tau is the specimens' true
// scatter as Paule and Mandel (1982) estimate it. What a specimen leaves open, it tells only near
// where it was fitted. It is then fitted again with that held at the shared value, which makes the
// rounds a Gauss-Newton iteration on all specimens together.
#pragma once

#include <functional>
#include <map>

#include "src/cohort/row_result.hpp"

namespace voxfit {

struct SharedFit : Verdict {
  std::vector<RowParameter> parameters = {};
  Index specimens = 0;
  double chi2 = 0;  ///< of the specimens' own values about the shared ones
  Index freedom = 0;
  /// Each row's parameters, given the shared values. A row that was not fitted keeps its own.
  std::vector<RowResult> rows = {};

  bool has(const std::string& name) const {
    return std::ranges::count(parameters, name, &RowParameter::name) > 0;
  }
};

/// Fits some rows again, with further overrides for each. `round` counts from 1.
using FitRowsAgain = std::function<std::map<Index, RowResult>(
    const std::map<Index, std::vector<std::string>>& overrides, Index round)>;

/// Each fitted row has all of these parameters.
SharedFit fit_shared(const std::vector<std::string>& names, const std::vector<RowResult>& rows,
                     const FitRowsAgain& fit_again);

}  // namespace voxfit
