// Refits on halves of the measured points. Under a right model they agree within their errors.
#pragma once

#include "src/inference/covariance.hpp"
#include "src/inference/estimates.hpp"

namespace voxfit {

struct Halves {
  Index axis;
  double cut;                                       ///< in physical space
  std::array<std::vector<Estimate>, 2> sides = {};  ///< below and above the cut
  /// The parameters that both halves fix by their own points.
  std::vector<Index> comparable = {};
};

/// For each axis along which the points spread. Each half has its own rigid motion, and all
/// reactions.
std::vector<Halves> refit_halves(const Problem& problem, const SupportFit& supports,
                                 const Genes& optimum, const Covariance& covariance);

/// Gives each parameter the furthest that two halves lie from their middle.
void add_spreads(const std::vector<Halves>& all, Estimates& estimates);

}  // namespace voxfit
