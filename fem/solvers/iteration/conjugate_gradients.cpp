#include "fem/solvers/iteration/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::CgSums;
using kernels::flat;
using kernels::flat_size;

/// Single precision follows the true residual until r z has shrunk by this, and no further.
constexpr double trusted_reduction = 1e-6;
/// Iterations without a new lowest error, after which rounding is taken to have won. A solve that
/// has needed more than these so far gets as many again.
constexpr Index patience = 200;
/// Above this error, a long wait only means that soft modes are still being found.
constexpr double near_rounding = 1e-4;
/// A step that shrinks r z by this has used up its Krylov space. A direction made conjugate to it
/// would be all rounding, and pass for a very soft mode.
constexpr double breakdown = 1e-10;
/// The factor by which an iteration is expected to shrink the error, until one has been seen.
constexpr double typical_rate = 0.3;
/// The residual is recomputed where the next error is expected within this factor of the tolerance.
/// A recomputation in vain costs less than one more iteration.
constexpr double nearness = 1.5;
/// An estimate below this share of the tolerance leaves room for its own error.
constexpr double safe_share = 0.4;

/// Decides when a solve ends, and when its residual is recomputed.
class Monitor {
 public:
  /// `unit` is the displacement that 1 in z stands for.
  Monitor(const Accuracy& accuracy, double unit, EigenvalueEstimate earlier, double hidden)
      : accuracy_(accuracy), unit_(unit), spectrum_(earlier, hidden) {}

  /// Whether the last step was sound, so that the next direction can build on it.
  bool continues(const CgSums& sums) const { return last_rz_ > 0 && sums.pq < 0 && sums.rz > 0; }
  bool residual_is_exact() const { return exact_; }
  EigenvalueEstimate estimate() const { return spectrum_.estimate(); }

  /// Directions of another preconditioner are nothing to build on.
  void inform(const Preconditioner& preconditioner) {
    if (preconditioner.suit(spectrum_.lowest_seen())) restart();
  }

  /// Updates the state, and returns whether to stop.
  bool judge(const CgSums& sums, const Residual& exact, Convergence& state) {
    if (continues(sums)) {
      spectrum_.add_step(-last_rz_ / sums.pq, sums.rz / last_rz_);
      gained_energy_ -= sums.pr * sums.pr / sums.pq;
    }
    if (sums.rz < breakdown * last_rz_) restart();
    const double z_norm = unit_ * std::sqrt(sums.zz);
    if (state.iterations == 0) first_z_ = z_norm;
    last_z_ = z_norm;
    state.error = z_norm / (spectrum_.bound() * std::max(std::sqrt(sums.xx), least_solution_norm));
    if (accuracy_.energy_weight > 0 && gained_energy_ > 0 && sums.rz > 0) {
      const double in_energy = std::sqrt(sums.rz / (spectrum_.bound() * gained_energy_));
      state.error = std::max(state.error, accuracy_.energy_weight * in_energy);
    }
    best_ = std::min(best_, {state.error, state.iterations});

    // A solve that only has to shrink its error, or needs no confirmation, can believe the
    // recurrence.
    const bool believed = exact_ ? exact.balances(accuracy_) : accuracy_.unconfirmed;
    const bool met =
        state.error <= accuracy_.tolerance ? believed : z_norm <= accuracy_.reduction * first_z_;
    state.converged = met && (sums.rz > 0 || sums.zz == 0);
    return state.converged || !std::isfinite(sums.rz) || accuracy_.exhausted(state.iterations) ||
           (best_.first < near_rounding &&
            state.iterations > best_.second + std::max(patience, best_.second));
  }

  /// The estimate has not seen the lowest modes of a short solve, and may be half the true error.
  /// The cycle that gave it is paid for, so near the tolerance its step is taken too.
  bool worth_a_last_step(const CgSums& sums, const Convergence& state) const {
    return state.converged && continues(sums) && state.error <= accuracy_.tolerance &&
           state.error > safe_share * accuracy_.tolerance;
  }

  /// Asked after each step, before `wants_exact_residual`.
  bool expects_to_end(const CgSums& sums, const Convergence& state) const {
    if (!accuracy_.unconfirmed) return false;
    // The first steps remove rough errors, and much faster than the next ones will.
    return last_z_ * rate(sums) <= accuracy_.reduction * first_z_ ||
           state.error * std::max(rate(sums), accuracy_.least_rate) <= accuracy_.tolerance;
  }

  /// Asked after each step. Only a recomputed residual may confirm the tolerance, so one is due
  /// when that is near.
  bool wants_exact_residual(const CgSums& sums, const Convergence& state) {
    const double next_error = state.error * rate(sums);
    last_rz_ = sums.rz;
    if (exact_) exact_rz_ = sums.rz;
    const bool near = !accuracy_.unconfirmed && next_error < nearness * accuracy_.tolerance;
    exact_ = near || sums.rz < exact_rz_ * trusted_reduction;
    return exact_;
  }

  void restart() {
    spectrum_.restart();
    last_rz_ = 0;
  }

 private:
  double rate(const CgSums& sums) const {
    return continues(sums) ? std::sqrt(sums.rz / last_rz_) : typical_rate;
  }

  Accuracy accuracy_;
  double unit_;
  EigenvalueEstimator spectrum_;
  bool exact_ = true;
  double first_z_ = 0;
  double last_z_ = 0;
  double last_rz_ = 0;  ///< 0 at a start
  double exact_rz_ = 0;
  double gained_energy_ = 0;  ///< by all steps, in the unit of r z
  std::pair<double, Index> best_{HUGE_VAL, 0};
};

}  // namespace

ConjugateGradients::ConjugateGradients(Device& device, const Mesh& mesh)
    : device_(&device),
      comm_(mesh.comm()),
      residual_(device, kernels::node_capacity(mesh.node_count())),
      direction_(device, residual_.size()),
      product_(device, residual_.size()),
      sums_(device, 1) {}

/// The one time in an iteration that a lone rank waits for its device.
CgSums ConjugateGradients::measure(const SingleVector& z) {
  reduce(*device_, flat_size(z), kernels::CgMeasure{flat(residual_), flat(z), flat(product_)},
         &sums_.data()->rz);
  const CgSums own = sums_.download()[0];
  std::array all{own.rz, own.zz, own.zq, own.xx};
  comm_.sum(all);
  return {all[0], all[1], all[2], own.pr, own.pq, all[3]};
}

void ConjugateGradients::advance(const Stiffness& stiffness, const SingleVector& z, double beta,
                                 double unit, DoubleVector& u) {
  const Index size = flat_size(z);
  for_each(
      *device_, size,
      kernels::CgDirection{flat(z), static_cast<float>(beta), flat(direction_), flat(product_)});
  stiffness.subtract_product(direction_, product_);
  stiffness.clear_held(product_);
  reduce(*device_, size, kernels::CgCurvature{flat(direction_), flat(residual_), flat(product_)},
         &sums_.data()->pr);
  if (!comm_.alone()) {
    const CgSums own = sums_.download()[0];
    std::array all{own.pr, own.pq};
    comm_.sum(all);
    sums_.upload(std::array{CgSums{.pr = all[0], .pq = all[1]}});
  }
  reduce(*device_, size,
         kernels::CgAdvance{sums_.data(), flat(direction_), flat(product_), unit, flat(residual_),
                            flat(u)},
         &sums_.data()->xx);
}

/// A step along the solution itself leaves a residual that does no work on it. The error of the
/// force that drives the load is then of second order, as it is under a linear preconditioner.
void ConjugateGradients::balance_work(const Stiffness& stiffness, double unit, DoubleVector& u) {
  for_each(*device_, flat_size(u),
           kernels::Convert<double, float>{flat(u), 1 / stiffness.norm(u), flat(direction_)});
  stiffness.clear_held(direction_);
  advance(stiffness, direction_, 0, unit, u);
}

Convergence ConjugateGradients::solve(const Stiffness& stiffness,
                                      const Preconditioner& preconditioner,
                                      const Equations& equations, DoubleVector& u,
                                      const Accuracy& accuracy) {
  Residual exact = equations.residual(u);
  if (exact.norm == 0) return {.converged = true};
  Convergence state{.first_residual = exact.norm};
  const auto round_residual = [&] {
    for_each(*device_, flat_size(u),
             kernels::Convert<double, float>{flat(*exact.vector), 1 / state.first_residual,
                                             flat(residual_)});
  };
  round_residual();
  direction_.clear();
  product_.clear();
  const double size = stiffness.norm(u);
  sums_.upload(std::array{CgSums{.xx = comm_.leads() ? size * size : 0}});

  const double unit = state.first_residual / stiffness.unit();
  Monitor monitor(accuracy, unit, *equations.eigenvalue,
                  hidden_eigenvalue(stiffness.coefficients().materials));
  for (;; ++state.iterations) {
    monitor.inform(preconditioner);
    const SingleVector& z = preconditioner.apply(residual_);
    const CgSums sums = measure(z);
    const bool finished = monitor.judge(sums, exact, state);
    equations.report(state);
    // Flexible beta (Notay, 2000): it bears a cycle that is not linear, and a replaced residual.
    const double beta = monitor.continues(sums) ? -sums.zq / sums.pq : 0;
    if (finished && monitor.worth_a_last_step(sums, state)) {
      advance(stiffness, z, beta, unit, u);
      if (!accuracy.unconfirmed) {
        balance_work(stiffness, unit, u);
        exact = equations.residual(u);
      }
    }
    if (finished) break;
    if (!(sums.rz > 0) && sums.zz > 0) {
      preconditioner.damp();
      monitor.restart();
      continue;
    }
    advance(stiffness, z, beta, unit, u);
    bool ends = monitor.expects_to_end(sums, state);
    if (!ends && monitor.wants_exact_residual(sums, state)) {
      exact = equations.residual(u);
      round_residual();
      // Where only the balance was lacking, no cycle need confirm that the error has shrunk again.
      ends = state.error <= accuracy.tolerance && exact.balances(accuracy);
    }
    if (ends) {
      *equations.eigenvalue = monitor.estimate();
      return {true, state.iterations + 1, state.error, state.first_residual, exact.norm};
    }
  }
  state.residual =
      monitor.residual_is_exact() || accuracy.unconfirmed ? exact.norm : equations.residual(u).norm;
  *equations.eigenvalue = monitor.estimate();
  return state;
}

}  // namespace voxfit::fem
