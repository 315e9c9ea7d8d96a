// How exact a solve must be. The ordinary solver and the batch solver both go by these rules.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

/// Of the displacements: near what double precision allows a slender or contrasting model.
inline constexpr double tightest_tolerance = 1e-9;

/// Right displacements do not make right forces: next to a stiff material or in a slender beam, a
/// reaction is a small difference of large terms. A residual adds to one about its sum, or its norm
/// where its signs are random. This is that, over the largest force.
double force_error(const Experiment& experiment, const fem::Elasticity& elasticity,
                   const fem::BoundaryValues& displacements, const std::vector<Point>& reactions,
                   double residual_norm);

/// The `force_error` that a solve to this tolerance aims at.
inline double wanted_force_error(double tolerance) { return std::max(1e-4, 10 * tolerance); }

/// Beyond this `force_error`, a solve to this tolerance has not converged.
inline double most_force_error(double tolerance) { return 5 * wanted_force_error(tolerance); }

/// How often a solve whose forces are too uncertain is repeated with a tighter tolerance.
inline constexpr int most_tightenings = 4;

}  // namespace voxfit
