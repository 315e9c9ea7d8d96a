// Decides when conjugate gradients end, and when their residual is recomputed.
#pragma once

#include <algorithm>
#include <cmath>

#include "fem/solvers/iteration/equations.hpp"
#include "kernels/algebra/vectors.hpp"

namespace voxfit::fem {

class Monitor {
 public:
  using CgSums = kernels::CgSums;

  /// `unit` is the displacement that 1 in z stands for.
  Monitor(const Accuracy& accuracy, double unit, EigenvalueEstimate earlier, double hidden)
      : accuracy_(accuracy), unit_(unit), spectrum_(earlier, hidden) {}

  /// Whether the last step was sound, so that the next direction can build on it.
  bool continues(const CgSums& sums) const { return last_rz_ > 0 && sums.pq < 0 && sums.rz > 0; }
  bool residual_is_exact() const { return exact_; }
  EigenvalueEstimate estimate() const { return spectrum_.estimate(); }
  double lowest_seen() const { return spectrum_.lowest_seen(); }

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
  /// Single precision follows the true residual until r z has shrunk by this, and no further.
  static constexpr double trusted_reduction = 1e-6;
  /// Iterations without a new lowest error, after which rounding is taken to have won. A solve that
  /// has needed more than these so far gets as many again.
  static constexpr Index patience = 200;
  /// Above this error, a long wait only means that soft modes are still being found.
  static constexpr double near_rounding = 1e-4;
  /// A step that shrinks r z by this has used up its Krylov space. A direction made conjugate to it
  /// would be all rounding, and pass for a very soft mode.
  static constexpr double breakdown = 1e-10;
  /// The factor by which an iteration is expected to shrink the error, until one has been seen.
  static constexpr double typical_rate = 0.3;
  /// The residual is recomputed where the next error is expected within this factor of the
  /// tolerance. A recomputation in vain costs less than one more iteration.
  static constexpr double nearness = 1.5;
  /// An estimate below this share of the tolerance leaves room for its own error.
  static constexpr double safe_share = 0.4;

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

}  // namespace voxfit::fem
