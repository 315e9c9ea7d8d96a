#include "fem/solver.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "fem/small_matrices.hpp"
#include "kernels/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::CgSums;
using kernels::flat;
using kernels::flat_size;

/// Single precision follows the true residual this far, and no further.
constexpr double trusted_reduction = 1e-3;
/// Iterations without a new lowest error, after which rounding is taken to have won.
constexpr Index patience = 200;

/// The lowest eigenvalue of the preconditioned stiffness, from the Lanczos matrix that the steps
/// of conjugate gradients define. A preconditioned residual z means an error of up to z over it.
class SpectrumEstimate {
 public:
  explicit SpectrumEstimate(double assumed) : assumed_(assumed) {}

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
  double lowest() const { return steps_ < 5 ? std::min(found_, assumed_) : found_; }

 private:
  double assumed_;
  double found_ = 1;
  double carried_ = 0;
  Index steps_ = 0;
  std::vector<double> diagonal_;
  std::vector<double> beside_;
};

}  // namespace

Solver::Solver(Device& device, const Mesh& mesh)
    : device_(&device),
      multigrid_(device, mesh),
      exact_residual_(kernels::zero_nodes<double>(device, mesh.node_count())),
      residual_(kernels::zero_nodes<float>(device, mesh.node_count())),
      direction_(device, residual_.size()),
      product_(device, residual_.size()),
      sums_(device, 1),
      sum_(device, 1) {}

void Solver::prepare(const Loading& loading, const std::vector<Lame>& materials) {
  materials_ = materials;
  held_ = {{*device_, loading.held().entries}, {*device_, loading.held().values}};
  forces_ = {{*device_, loading.forces().entries}, {*device_, loading.forces().values}};
  multigrid_.update(materials, loading.held().entries);
}

ExactVector Solver::zero_vector() const {
  return kernels::zero_nodes<double>(*device_, residual_.size());
}

Convergence Solver::solve(ExactVector& u, const Accuracy& accuracy) {
  prescribe(u);
  return iterate([&](ExactVector& forces) { assign(forces_, forces); }, u, accuracy);
}

Convergence Solver::solve_derivative(const ExactVector& u, const std::vector<Lame>& rates,
                                     ExactVector& derivative, const Accuracy& accuracy) {
  Hierarchy& hierarchy = multigrid_.hierarchy();
  hierarchy.clear_held(derivative);
  return iterate([&](ExactVector& forces) { hierarchy.subtract_product(rates, u, forces); },
                 derivative, accuracy);
}

double Solver::load_norm() {
  ExactVector u = zero_vector();
  prescribe(u);
  return exact_residual([&](ExactVector& forces) { assign(forces_, forces); }, u);
}

void Solver::assign(const DeviceEntries& sparse, ExactVector& vector) {
  for_each(*device_, sparse.entries.size(),
           kernels::SetEntries<double>{sparse.entries.data(), sparse.values.data(), flat(vector)});
}

double Solver::norm(const ExactVector& vector) {
  return std::sqrt(
      total(*device_, flat_size(vector), kernels::Dot<double>{flat(vector), flat(vector)}, sum_));
}

double Solver::exact_residual(const Forces& forces, const ExactVector& u) {
  exact_residual_.clear();
  forces(exact_residual_);
  multigrid_.hierarchy().subtract_product(materials_, u, exact_residual_);
  multigrid_.hierarchy().clear_held(exact_residual_);
  return norm(exact_residual_);
}

CgSums Solver::measure(const Vector& z) {
  reduce(*device_, flat_size(z), kernels::CgMeasure{flat(residual_), flat(z), flat(product_)},
         &sums_.data()->rz);
  return sums_.download()[0];
}

void Solver::advance(const Vector& z, double beta, double unit, ExactVector& u) {
  const Index size = flat_size(z);
  for_each(
      *device_, size,
      kernels::CgDirection{flat(z), static_cast<float>(beta), flat(direction_), flat(product_)});
  multigrid_.hierarchy().subtract_product(0, direction_, product_);
  multigrid_.hierarchy().clear_held(product_);
  reduce(*device_, size, kernels::CgCurvature{flat(direction_), flat(residual_), flat(product_)},
         &sums_.data()->pr);
  reduce(*device_, size,
         kernels::CgAdvance{sums_.data(), flat(direction_), flat(product_), unit, flat(residual_),
                            flat(u)},
         &sums_.data()->xx);
}

Convergence Solver::iterate(const Forces& forces, ExactVector& u, const Accuracy& accuracy) {
  Convergence state;
  state.residual = state.first_residual = exact_residual(forces, u);
  if (state.residual == 0) return {.converged = true};
  const double unit = state.first_residual / multigrid_.hierarchy().stiffness_unit();
  const auto round_residual = [&] {
    for_each(*device_, flat_size(u),
             kernels::Convert<double, float>{flat(exact_residual_), 1 / state.first_residual,
                                             flat(residual_)});
  };
  round_residual();
  direction_.clear();
  product_.clear();
  sums_.upload(
      std::array{CgSums{.rz = 0, .zz = 0, .zq = 0, .pr = 0, .pq = 0, .xx = std::pow(norm(u), 2)}});

  SpectrumEstimate spectrum(lowest_eigenvalue_);
  bool exact = true;  // whether the residual was just recomputed
  double first_z = 0;
  double last_rz = 0;
  double exact_rz = 0;
  double best_error = HUGE_VAL;
  Index best_iteration = 0;
  for (;; ++state.iterations) {
    const Vector& z = multigrid_.apply(residual_);
    const CgSums sums = measure(z);
    const bool definite = sums.rz > 0;
    if (definite && last_rz > 0 && sums.pq < 0) {
      spectrum.add_step(-last_rz / sums.pq, sums.rz / last_rz);
    }
    const double z_norm = unit * std::sqrt(sums.zz);
    if (state.iterations == 0) first_z = z_norm;
    const double u_norm = std::max(std::sqrt(sums.xx), 1e-300);
    state.error = z_norm / (std::max(spectrum.lowest(), 1e-12) * u_norm);
    const double excess =
        std::min(state.error / accuracy.tolerance, z_norm / (accuracy.reduction * first_z));
    if (on_iteration) on_iteration(state);
    if (state.error < best_error)
      std::tie(best_error, best_iteration) = {state.error, state.iterations};

    state.converged = exact && (definite || sums.zz == 0) && excess <= 1;
    if (state.converged || !std::isfinite(sums.rz) || state.iterations >= accuracy.max_iterations ||
        state.iterations > best_iteration + patience) {
      break;
    }
    if (!definite) {
      multigrid_.widen_spectra();
      spectrum.restart();
      last_rz = 0;
      continue;
    }

    // Flexible beta (Notay, 2000): it bears the rounding of the cycle and a replaced residual.
    advance(z, last_rz > 0 && sums.pq < 0 ? -sums.zq / sums.pq : 0, unit, u);
    const double rate = last_rz > 0 ? std::sqrt(sums.rz / last_rz) : 0.3;
    last_rz = sums.rz;
    if (exact) exact_rz = sums.rz;
    // Only a recomputed residual may end the solve, so recompute when the end is near.
    exact = excess * rate < 1.5 || sums.rz < exact_rz * trusted_reduction * trusted_reduction;
    if (exact) {
      state.residual = exact_residual(forces, u);
      round_residual();
    }
  }
  if (!exact) state.residual = exact_residual(forces, u);
  lowest_eigenvalue_ = spectrum.lowest();
  return state;
}

}  // namespace voxfit::fem
