#include "fem/solvers/relaxation/relax.hpp"

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

/// A check shrinks the error a thousandfold, which measures it to three digits, unless it gets near
/// rounding first.
constexpr Accuracy check_accuracy{.tolerance = 1e-11, .reduction = 1e-3};
/// A check costs several iterations, so after one has failed the next waits this much longer than
/// the estimate says.
constexpr double check_margin = 1.5;

double measure_error(const Stiffness& stiffness, const ErrorCheck& check, Equations equations,
                     const DoubleVector& u) {
  DoubleVector better = stiffness.zero_vector();
  const auto add = [&](double scale) {
    for_each(stiffness.device(), flat_size(u), kernels::AddScaled{flat(u), scale, flat(better)});
  };
  add(1);
  equations.report = [](const Convergence&) {};
  const Convergence rest =
      check.gradients->solve(stiffness, check.preconditioner, equations, better, check_accuracy);
  const double size = stiffness.norm(better);
  add(-1);
  return size == 0 ? 0 : stiffness.norm(better) / size + rest.error;
}

}  // namespace

Convergence relax(const Stiffness& stiffness, Relaxation& relaxation, const ErrorCheck& check,
                  const Equations& equations, DoubleVector& u, const Accuracy& accuracy) {
  Convergence state;
  double last_step = 0;
  double estimate = HUGE_VAL;  // of the error, from the sizes of the steps
  double understatement = 1;   // the true error over that estimate, when it was last checked
  for (;; ++state.iterations) {
    const bool last = accuracy.exhausted(state.iterations);
    Residual residual = equations.residual(u);
    state.residual = residual.norm;
    if (state.iterations == 0) state.first_residual = residual.norm;
    state.error = estimate * understatement;
    if (last || state.error <= accuracy.tolerance || !(residual.norm > 0)) {
      state.error = measure_error(stiffness, check, equations, u);
      state.converged = state.error <= accuracy.tolerance;
      if (state.converged || last || !(residual.norm > 0)) return state;
      understatement = check_margin * state.error / estimate;
      residual = equations.residual(u);
    }
    equations.report(state);
    // The steps still to come form a geometric series.
    const double step = relaxation.improve(*residual.vector, residual.norm, u);
    estimate = step < last_step ? step * step / (last_step - step) / stiffness.norm(u) : HUGE_VAL;
    last_step = step;
  }
}

}  // namespace voxfit::fem
