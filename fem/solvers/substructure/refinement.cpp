#include "fem/solvers/substructure/refinement.hpp"

namespace voxfit::fem {
namespace {

/// Corrections that fail to halve the error, after which rounding is taken to have won.
constexpr int most_stalls = 3;
/// A correction's own solve aims at this part of the error that is allowed, so that one suffices.
constexpr double first_margin = 0.5;
/// Where it did not suffice, the next aims this much lower than the error that was reached.
constexpr double margin_tightening = 30;

}  // namespace

Convergence refine(const Stiffness& stiffness, Substructures& substructures,
                   const Equations& equations, DoubleVector& u, const Accuracy& accuracy) {
  Device& device = stiffness.device();
  Convergence state;
  DoubleVector step(device, u.size());
  double first_error = 0;
  double least_error = HUGE_VAL;
  double margin = first_margin;
  for (int pass = 0, stalls = 0;; ++pass) {
    const Residual residual = equations.residual(u);
    if (pass == 0 && residual.norm == 0) return {.converged = true};
    state.residual = residual.norm;
    if (pass == 0) state.first_residual = residual.norm;
    const double size = std::max(stiffness.norm(u), least_solution_norm);
    const double wanted = std::max(accuracy.tolerance * size, accuracy.reduction * first_error);
    const auto stop = [&](Index iterations, double error) {
      equations.report({.iterations = state.iterations + iterations, .error = error});
      return accuracy.exhausted(state.iterations + iterations);
    };
    const Substructures::Solution correction = substructures.solve(
        residual.vector->download(),
        {margin * wanted, margin / 2 * std::max(accuracy.tolerance, accuracy.reduction), stop},
        *equations.eigenvalue);
    step.upload(correction.displacements);
    const double error = stiffness.norm(step) + correction.error;
    if (pass == 0) first_error = error;

    state.error = std::isfinite(error) ? error / size : HUGE_VAL;
    state.converged =
        state.error <= accuracy.tolerance ? residual.balances(accuracy) : error <= wanted;
    stalls += error < least_error / 2 ? 0 : 1;
    least_error = std::min(least_error, error);
    if (state.converged || !std::isfinite(error) || stalls == most_stalls || stop(0, state.error))
      return state;
    for_each(device, flat_size(u), kernels::AddScaled{flat(step), 1, flat(u)});
    state.iterations += std::max<Index>(1, correction.iterations);
    // A small error may still leave the reactions out of balance.
    if (pass > 0) margin = std::min(margin, error / wanted) / margin_tightening;
  }
}

}  // namespace voxfit::fem
