#include "fem/solvers/solver.hpp"

#include <cmath>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {

using kernels::flat;
using kernels::flat_size;

Solver::Solver(Device& device, const Mesh& mesh, const SolverOptions& options,
               const Resources& resources)
    : device_(&device),
      mesh_(&mesh),
      multigrid_(device, mesh),
      gradients_(device, mesh),
      every_fourth_(device, {1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}),
      sum_(device, kernels::NetForce::sums) {
  if (options.method == Method::relaxation)
    relaxation_.emplace(device, mesh, options.stencil_cache ? no_id : 0);
  if (options.factors()) substructures_.emplace(device, mesh, options, resources);
}

void Solver::prepare(const Loading& loading, const Elasticity& materials,
                     const std::vector<double>& inertia) {
  const Coefficients coefficients{materials, inertia};
  materials_ = materials;
  inertia_ = {*device_, inertia.empty() ? Field{} : lump(*mesh_, inertia)};
  if (relaxation_) relaxation_->prepare(loading, materials);
  if (substructures_) {
    substructures_->prepare(loading, coefficients);
    spectrum_.current = false;
  }
  if (std::exchange(loading_, &loading) == &loading && multigrid_.adapt(coefficients)) {
    return held_.values.upload(loading.held().values);
  }
  held_ = {{*device_, loading.held().entries}, {*device_, loading.held().values}};
  forces_ = {{*device_, loading.forces().entries}, {*device_, loading.forces().values}};
  spectrum_.current = false;
  multigrid_.update(coefficients, loading.held().entries);
}

void Solver::start_afresh() {
  loading_ = nullptr;
  spectrum_ = {};
}

Solver::SolverState Solver::state() const {
  return {spectrum_.lowest, spectrum_.current ? 1U : 0U, multigrid_.cautions()};
}

void Solver::adopt(const SolverState& solver_state) {
  spectrum_ = {solver_state.lowest_eigenvalue, solver_state.current != 0};
  while (multigrid_.cautions() < solver_state.cautions) multigrid_.make_cautious();
}

DoubleVector Solver::zero_vector() const {
  return kernels::zero_nodes<double>(*device_, multigrid_.hierarchy().node_count(0));
}

Convergence Solver::solve(DoubleVector& u, const Accuracy& accuracy) {
  if (!relaxation_ || norm(u) > 0) {
    prescribe(u);
    return iterate(load_equations(), u, accuracy);
  }
  relaxation_->add_coarse_start(u);
  prescribe(u);
  Convergence convergence = relax(load_equations(), u, accuracy);
  convergence.first_residual = load_norm();
  return convergence;
}

Convergence Solver::solve_derivative(const DoubleVector& u, const Elasticity& rates,
                                     DoubleVector& derivative, const Accuracy& accuracy) {
  clear_held(derivative);
  return iterate(
      equations([&](DoubleVector& forces) { subtract_product(rates, u, forces); }, false),
      derivative, accuracy);
}

Convergence Solver::solve_for(const DoubleVector& forces, DoubleVector& u,
                              const Accuracy& accuracy) {
  const auto add_forces = [&](DoubleVector& sum) {
    for_each(*device_, flat_size(sum), kernels::AddScaled{flat(forces), 1, flat(sum)});
  };
  return iterate(equations(add_forces, false), u, accuracy);
}

double Solver::estimate_error(DoubleVector& u) {
  prescribe(u);
  const Accuracy no_step{.max_iterations = 0};
  if (substructures_) return refine(*device_, load_equations(), *substructures_, u, no_step).error;
  return gradients_.solve(load_equations(), multigrid_, u, no_step).error;
}

double Solver::load_norm() {
  DoubleVector u = zero_vector();
  prescribe(u);
  return load_equations().residual(u).norm;
}

void Solver::assign(const DeviceEntries& sparse, DoubleVector& vector) {
  for_each(*device_, sparse.entries.size(),
           kernels::SetEntries<double>{sparse.entries.data(), sparse.values.data(), flat(vector)});
}

double Solver::dot(const DoubleVector& a, const DoubleVector& b) {
  return mesh_->comm().sum(
      total(*device_, flat_size(a), kernels::Dot<double>{flat(a), flat(b)}, sum_));
}

Equations Solver::equations(std::function<void(DoubleVector&)> add_forces, bool must_balance) {
  const auto residual = [this, must_balance, add_forces = std::move(add_forces)](DoubleVector& u) {
    const Seam& seam = multigrid_.hierarchy().seam(0);
    seam.average(u);
    if (residual_.size() == 0) residual_ = {*device_, u.size()};
    residual_.clear();
    add_forces(residual_);
    subtract_product(materials_, u, residual_);
    for_each(*device_, flat_size(inertia_),
             kernels::AddProducts<double>{flat(inertia_), flat(u), -1, flat(residual_)});
    seam.average(residual_);
    const double with_reactions = must_balance ? norm(residual_) : 0;
    clear_held(residual_);
    return Residual{&residual_, norm(residual_), must_balance ? imbalance(with_reactions) : 0};
  };
  return {residual, [this](const DoubleVector& vector) { return norm(vector); }, on_iteration,
          &spectrum_, hidden_eigenvalue(materials_)};
}

/// Where much of the motion is rigid, a small error in it can hide a large one in the reactions.
Equations Solver::load_equations() {
  return equations([this](DoubleVector& forces) { assign(forces_, forces); }, true);
}

/// The residual's sum, over the size of the forces on the specimen.
double Solver::imbalance(double reaction_norm) {
  reduce(*device_, flat_size(residual_), kernels::NetForce{flat(residual_), every_fourth_.data()},
         sum_.data());
  std::vector<double> net = sum_.download();
  mesh_->comm().sum(net);
  double applied = 0;
  for (const double force : loading_->whole_forces().values) applied += std::abs(force);
  double prescribed = 0;
  for (const double value : loading_->whole_held().values)
    prescribed = std::max(prescribed, std::abs(value));
  // A prescribed rigid motion takes no force, and leaves only rounding to compare with.
  const double least = 1e-6 * multigrid_.hierarchy().stiffness_unit() * prescribed;
  // About one side's total, since the norm covers two sides and three components.
  const double reactions = (reaction_norm / 4 + least) *
                           std::sqrt(static_cast<double>(loading_->whole_held().entries.size()));
  return std::hypot(net[0], net[1], net[2]) / std::max(applied, prescribed > 0 ? reactions : 0);
}

Convergence Solver::iterate(const Equations& equations, DoubleVector& u, const Accuracy& accuracy) {
  if (substructures_) return refine(*device_, equations, *substructures_, u, accuracy);
  return relaxation_ ? relax(equations, u, accuracy)
                     : gradients_.solve(equations, multigrid_, u, accuracy);
}

/// Gauss-Seidel's own steps hide its slowest modes, so multigrid has the last word on its error.
double Solver::measure_error(Equations equations, const DoubleVector& u) {
  DoubleVector better = zero_vector();
  const auto add = [&](double scale) {
    for_each(*device_, flat_size(u), kernels::AddScaled{flat(u), scale, flat(better)});
  };
  add(1);
  equations.report = [](const Convergence&) {};
  const Convergence check =
      gradients_.solve(equations, multigrid_, better, {.tolerance = 1e-11, .reduction = 1e-3});
  const double size = norm(better);
  add(-1);
  return size == 0 ? 0 : norm(better) / size + check.error;
}

Convergence Solver::relax(const Equations& equations, DoubleVector& u, const Accuracy& accuracy) {
  Convergence state;
  double last_step = 0;
  double understatement = 1;  // of the estimate below, when it was last checked
  double estimate = HUGE_VAL;
  for (;; ++state.iterations) {
    const bool last = accuracy.exhausted(state.iterations);
    Residual residual = equations.residual(u);
    state.residual = residual.norm;
    if (state.iterations == 0) state.first_residual = residual.norm;
    state.error = estimate * understatement;
    if (last || state.error <= accuracy.tolerance || !(residual.norm > 0)) {
      state.error = measure_error(equations, u);
      state.converged = state.error <= accuracy.tolerance;
      if (state.converged || last || !(residual.norm > 0)) return state;
      understatement = 1.5 * state.error / estimate;
      residual = equations.residual(u);
    }
    equations.report(state);
    // The steps still to come form a geometric series.
    const double step = relaxation_->improve(*residual.vector, residual.norm, u);
    estimate = step < last_step ? step * step / (last_step - step) / norm(u) : HUGE_VAL;
    last_step = step;
  }
}

}  // namespace voxfit::fem
