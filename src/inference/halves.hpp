// Refits on halves of the measured points. Under a right model they agree within their errors.
#pragma once

#include "src/inference/covariance.hpp"
#include "src/inference/estimates.hpp"
#include "src/inference/refit.hpp"

namespace voxfit {

struct Halves {
  Index axis;
  double cut;                                       ///< in physical space
  std::array<std::vector<Estimate>, 2> sides = {};  ///< below and above the cut
  /// The parameters that both halves fix by their own points.
  std::vector<Index> comparable = {};
  /// Those of them in which the halves differ by more than their noise.
  std::vector<Index> differing = {};
};

/// For each axis along which the points spread, and both refits settle. Each half has its own rigid
/// motion, and all reactions.
std::vector<Halves> refit_halves(Refitter& refitter, const Covariance& covariance);

/// Gives each parameter the furthest that two halves lie from their middle. One that they leave no
/// more than a guess is not identifiable.
void add_spreads(const Parameters& parameters, const std::vector<Halves>& all,
                 Estimates& estimates);

}  // namespace voxfit
