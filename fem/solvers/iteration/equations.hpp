// What every iterative method needs to know of the equations A u = f, besides the operator.
#pragma once

#include <functional>

#include "fem/mechanics/stiffness.hpp"
#include "fem/solvers/iteration/convergence.hpp"
#include "fem/solvers/iteration/spectrum.hpp"

namespace voxfit::fem {

/// Stands in for the norm of a zero solution, so that a relative error stays finite.
inline constexpr double least_solution_norm = 1e-200;

/// f - A u
struct Residual {
  /// Double precision cannot balance the reactions better than this at a high contrast.
  static constexpr double least_imbalance = 1e-7;

  const DoubleVector* vector;  ///< zero at held components
  double norm;
  /// By how much the reactions fail to balance, relative to the forces.
  double imbalance = 0;

  bool balances(const Accuracy& accuracy) const {
    return imbalance <= std::max(accuracy.tolerance, least_imbalance);
  }
};

struct Equations {
  /// Computes the residual in double precision. Its vector lasts until the next call. The ranks'
  /// copies of `u` are averaged, in case unlike processors have rounded them apart.
  std::function<Residual(DoubleVector& u)> residual;
  /// Called after each iteration.
  std::function<void(const Convergence&)> report;
  /// What earlier solves have found, and what this one leaves for the next.
  EigenvalueEstimate* eigenvalue;
};

}  // namespace voxfit::fem
