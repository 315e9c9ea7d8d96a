#include "fem/conjugate_gradients.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "fem/small_matrices.hpp"
#include "kernels/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::CgSums;
using kernels::flat;
using kernels::flat_size;

/// Single precision follows the true residual until r z has shrunk by this, and no further.
constexpr double trusted_reduction = 1e-6;
/// What double precision allows at a high contrast.
constexpr double least_imbalance = 1e-7;
/// Iterations without a new lowest error, after which rounding is taken to have won.
constexpr Index patience = 200;

/// The lowest eigenvalue of the preconditioned stiffness, from the Lanczos matrix that the steps
/// of conjugate gradients define. A preconditioned residual z means an error of up to z over it.
class SpectrumEstimate {
 public:
  explicit SpectrumEstimate(std::optional<double> earlier) : earlier_(earlier) {}

  /// `growth` is r z over its value before the step `alpha`.
  void add_step(double alpha, double growth) {
    diagonal_.push_back(1 / alpha + carried_);
    beside_.push_back(std::sqrt(growth) / alpha);
    carried_ = growth / alpha;
    found_ = std::min(found_, extreme_eigenvalues(diagonal_, beside_)[0]);
    ++steps_;
    if (diagonal_.size() == 100) restart();
  }

  void restart() {
    diagonal_.clear();
    beside_.clear();
    carried_ = 0;
  }

  /// The first few steps have not seen the lower end of the spectrum.
  double lowest() const {
    return std::max(std::min(found_, earlier_.value_or(steps_ < 5 ? 0.01 : 1)), 1e-12);
  }

  /// What the next solve should start from.
  std::optional<double> lesson() const {
    if (steps_ < 5) return earlier_;
    return steps_ < 10 ? lowest() : found_;
  }

 private:
  std::optional<double> earlier_;
  double found_ = 1;
  double carried_ = 0;
  Index steps_ = 0;
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace

ConjugateGradients::ConjugateGradients(Device& device, Index node_count)
    : device_(&device),
      residual_(device, kernels::node_capacity(node_count)),
      direction_(device, residual_.size()),
      product_(device, residual_.size()),
      sums_(device, 1) {}

/// The one time in an iteration that the host waits for the device.
CgSums ConjugateGradients::measure(const Vector& z) {
  reduce(*device_, flat_size(z), kernels::CgMeasure{flat(residual_), flat(z), flat(product_)},
         &sums_.data()->rz);
  return sums_.download()[0];
}

void ConjugateGradients::advance(const Hierarchy& hierarchy, const Vector& z, double beta,
                                 double unit, ExactVector& u) {
  const Index size = flat_size(z);
  for_each(
      *device_, size,
      kernels::CgDirection{flat(z), static_cast<float>(beta), flat(direction_), flat(product_)});
  hierarchy.subtract_product(0, direction_, product_);
  hierarchy.clear_held(product_);
  reduce(*device_, size, kernels::CgCurvature{flat(direction_), flat(residual_), flat(product_)},
         &sums_.data()->pr);
  reduce(*device_, size,
         kernels::CgAdvance{sums_.data(), flat(direction_), flat(product_), unit, flat(residual_),
                            flat(u)},
         &sums_.data()->xx);
}

Convergence ConjugateGradients::solve(const Equations& equations, Multigrid& multigrid,
                                      ExactVector& u, const Accuracy& accuracy) {
  Convergence state;
  bool balanced = true;
  const auto recompute_residual = [&] {
    const Residual exact = equations.residual(u);
    state.residual = exact.norm;
    balanced = exact.imbalance <= std::max(accuracy.tolerance, least_imbalance);
    if (state.first_residual == 0) state.first_residual = exact.norm;
    for_each(*device_, flat_size(u),
             kernels::Convert<double, float>{flat(*exact.vector), 1 / state.first_residual,
                                             flat(residual_)});
  };
  recompute_residual();
  if (state.residual == 0) return {.converged = true};
  const double unit = state.first_residual / multigrid.hierarchy().stiffness_unit();
  direction_.clear();
  product_.clear();
  sums_.upload(std::array{CgSums{.xx = std::pow(equations.norm(u), 2)}});

  SpectrumEstimate spectrum(lowest_eigenvalue_);
  bool exact = true;  // whether the residual was just recomputed
  double first_z = 0;
  double last_rz = 0;  // 0 at a start
  double exact_rz = 0;
  std::pair<double, Index> best{HUGE_VAL, 0};
  for (;; ++state.iterations) {
    const Vector& z = multigrid.apply(residual_);
    const CgSums sums = measure(z);
    const bool definite = sums.rz > 0 || sums.zz == 0;
    const bool continued = last_rz > 0 && sums.pq < 0 && sums.rz > 0;
    if (continued) spectrum.add_step(-last_rz / sums.pq, sums.rz / last_rz);
    const double z_norm = unit * std::sqrt(sums.zz);
    if (state.iterations == 0) first_z = z_norm;
    state.error = z_norm / (spectrum.lowest() * std::max(std::sqrt(sums.xx), 1e-200));
    const double excess =
        std::min(state.error / accuracy.tolerance, z_norm / (accuracy.reduction * first_z));
    best = std::min(best, {state.error, state.iterations});
    equations.report(state);

    // A solve that only has to shrink its error can believe the recurrence.
    state.converged =
        definite && excess <= 1 && ((exact && balanced) || state.error > accuracy.tolerance);
    if (state.converged || !std::isfinite(sums.rz) || state.iterations >= accuracy.max_iterations ||
        state.iterations > best.second + patience) {
      break;
    }
    if (!definite) {
      multigrid.make_cautious();
      spectrum.restart();
      last_rz = 0;
      continue;
    }

    // Flexible beta (Notay, 2000): it bears the rounding of the cycle and a replaced residual.
    advance(multigrid.hierarchy(), z, continued ? -sums.zq / sums.pq : 0, unit, u);
    const double rate = continued ? std::sqrt(sums.rz / last_rz) : 0.3;
    last_rz = sums.rz;
    if (exact) exact_rz = sums.rz;
    // Only a recomputed residual may meet the tolerance, so recompute when that is near.
    exact = state.error * rate < 1.5 * accuracy.tolerance || sums.rz < exact_rz * trusted_reduction;
    if (exact) recompute_residual();
  }
  if (!exact) state.residual = equations.residual(u).norm;
  lowest_eigenvalue_ = spectrum.lesson();
  return state;
}

}  // namespace voxfit::fem
