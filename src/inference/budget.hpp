// The standard error to quote for each parameter, by its causes.
#pragma once

#include <array>

#include "src/base/types.hpp"

namespace voxfit {

struct Budget {
  enum Part : Index { noise, force, surface, mesh, ends, spacing, systematic, part_count };
  static constexpr std::array<const char*, part_count> names{
      "noise", "force", "surface", "mesh", "ends", "spacing", "systematic"};

  /// Standard errors, with a row for each parameter and a column for each part.
  Eigen::MatrixXd parts;
  /// For each parameter: d ln(value) / d ln(volume), as the free surface moves. Empty where the
  /// budget is switched off.
  Eigen::VectorXd volume_rates;

  double total(Index parameter) const { return parts.row(parameter).norm(); }
};

}  // namespace voxfit
