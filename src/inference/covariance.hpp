// The covariance of the genes at the optimum.
//
// For independent noise it is R R' = (J' J)^-1. Correlated residuals and measured boundaries add to
// it, which gives R (I + A) R'.
#pragma once

#include "src/problem/support_fit.hpp"

namespace voxfit {

struct ResidualCorrelation {
  double neighbours = 0;  ///< between the nearest points; 0 where chance explains it
  double reach = 0;       ///< in mm
  /// Whether it is more than overlapping windows explain, so that the model must be wrong.
  bool structured = false;
  double signal = 0;     ///< the modelled deformation's norm, in units of sigma
  double structure = 0;  ///< what neighbours share of the residuals, over that; 0 unless structured
};

/// Each matrix is a root R of a covariance R R'.
struct Covariance {
  Eigen::MatrixXd independent;
  Eigen::MatrixXd expected;                    ///< with what windows and measured boundaries add
  Eigen::MatrixXd reported;                    ///< with any structure in the residuals too
  std::vector<ResidualCorrelation> residuals;  ///< for each load
  /// For each gene, the factor by which measured boundaries alone widen its error.
  Eigen::ArrayXd boundary_widening;
};

/// `from_boundaries` is ModelErrors::measured_ends.
Covariance covariance_at(const Problem& problem, Linearisations loads,
                         const Eigen::MatrixXd& from_boundaries, const Solution& solution);

}  // namespace voxfit
