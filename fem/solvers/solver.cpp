#include "fem/solvers/solver.hpp"

#include <cmath>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

using kernels::flat;
using kernels::flat_size;

double squares_of(const std::vector<double>& values) {
  return Eigen::VectorXd::Map(values.data(), std::ssize(values)).squaredNorm();
}

}  // namespace

Solver::Solver(Device& device, const Mesh& mesh, const SolverOptions& options,
               const Resources& resources)
    : device_(&device),
      stiffness_(device, mesh),
      every_fourth_(device, {1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0}),
      force_sums_(device, kernels::MeasureForces::sums + 1) {
  if (options.factors()) {
    substructures_.emplace(device, mesh, options, resources);
    return;
  }
  multigrid_.emplace(stiffness_);
  gradients_.emplace(stiffness_);
  if (options.method == Method::relaxation)
    relaxation_.emplace(device, mesh, options.stencil_cache ? no_id : 0);
}

void Solver::prepare(const Loading& loading, const Elasticity& materials,
                     const std::vector<double>& inertia) {
  const Coefficients coefficients{materials, inertia};
  prescribed_squares_ = squares_of(loading.held().values);
  if (relaxation_) relaxation_->prepare(loading, materials);
  if (substructures_) {
    substructures_->prepare(loading, coefficients);
    eigenvalue_.current = false;
  }
  // A cycle that had to be damped is not worth keeping.
  if (std::exchange(loading_, &loading) == &loading && damping_level() == 0 &&
      stiffness_.adapt(coefficients)) {
    if (multigrid_) multigrid_->adapt();
    prescribed_.upload(loading.held().values);
    return;
  }
  prescribed_ = {*device_, loading.held().values};
  reactions_ = {*device_, kernels::padded(prescribed_.size() + 1)};
  reactions_.clear();
  force_entries_ = {*device_, loading.forces().entries};
  force_values_ = {*device_, loading.forces().values};
  eigenvalue_.current = false;
  stiffness_.update(coefficients, loading.held().entries);
  if (multigrid_) multigrid_->update();
}

void Solver::start_afresh() {
  loading_ = nullptr;
  eigenvalue_ = {};
}

Solver::SolverState Solver::state() const {
  return {eigenvalue_.lowest, eigenvalue_.current ? 1U : 0U, damping_level(),
          multigrid_ ? multigrid_->kind() : CycleKind::light};
}

void Solver::adopt(const SolverState& solver_state) {
  eigenvalue_ = {solver_state.lowest_eigenvalue, solver_state.current != 0};
  if (multigrid_) multigrid_->raise_to(solver_state.cycle);
  while (multigrid_ && damping_level() < solver_state.damping_level) multigrid_->damp();
}

void Solver::prescribe(DoubleVector& u) {
  for_each(*device_, prescribed_.size(),
           kernels::SetEntries<double>{stiffness_.held().data(), prescribed_.data(), flat(u)});
}

void Solver::follow_supports(const std::vector<double>& held, DoubleVector& u) {
  follow_supports({*device_, held}, squares_of(held), u);
}

void Solver::follow_supports(const Buffer<double>& values, double squares, DoubleVector& u) {
  const double norm = std::sqrt(stiffness_.comm().sum(squares));
  if (multigrid_ && norm > 0) multigrid_->follow_supports(values, norm, u);
  for_each(*device_, values.size(),
           kernels::SetEntries<double>{stiffness_.held().data(), values.data(), flat(u)});
}

Convergence Solver::solve(DoubleVector& u, const Accuracy& accuracy) {
  if (stiffness_.norm(u) == 0) {
    if (relaxation_) {
      relaxation_->add_coarse_start(u);
    } else {
      follow_supports(prescribed_, prescribed_squares_, u);
    }
  }
  prescribe(u);
  return iterate(std::array{load_equations()}, {&u, 1}, accuracy)[0];
}

std::vector<Convergence> Solver::solve_derivatives(const DoubleVector& u,
                                                   std::span<const Elasticity> rates,
                                                   std::span<DoubleVector> derivatives,
                                                   const Accuracy& accuracy) {
  for (DoubleVector& derivative : derivatives) stiffness_.clear_held(derivative);
  std::vector<Equations> all;
  for (const Elasticity& own : rates)
    all.push_back(equations(
        [&](DoubleVector& forces) { stiffness_.subtract_product(own, u, forces); }, false));
  return iterate(all, derivatives, accuracy);
}

std::vector<Convergence> Solver::solve_for(std::span<const DoubleVector> forces,
                                           std::span<DoubleVector> u, const Accuracy& accuracy) {
  std::vector<Equations> all;
  for (const DoubleVector& own : forces) {
    const auto add_forces = [&](DoubleVector& sum) {
      for_each(*device_, flat_size(own), kernels::AddScaled{flat(own), 1, flat(sum)});
    };
    all.push_back(equations(add_forces, false));
  }
  return iterate(all, u, accuracy);
}

double Solver::estimate_error(DoubleVector& u) {
  prescribe(u);
  const Accuracy no_step{.max_iterations = 0};
  if (substructures_)
    return refine(stiffness_, *substructures_, load_equations(), u, no_step).error;
  return gradients_->solve(stiffness_, multigrid_->preconditioner(), load_equations(), u, no_step)
      .error;
}

Equations Solver::equations(std::function<void(DoubleVector&)> add_forces, bool must_balance) {
  const auto residual = [this, must_balance, add_forces = std::move(add_forces)](DoubleVector& u) {
    stiffness_.seam().average(u);
    if (residual_.size() == 0) residual_ = {*device_, u.size()};
    residual_.clear();
    add_forces(residual_);
    stiffness_.subtract_product(u, residual_);
    stiffness_.seam().average(residual_);
    return measure_residual(must_balance);
  };
  return {residual, on_iteration, &eigenvalue_};
}

/// The loading's reactions must balance too: where much of the motion is rigid, a small error in it
/// can hide a large one in them.
Equations Solver::load_equations() {
  const auto add_forces = [this](DoubleVector& forces) {
    for_each(
        *device_, force_entries_.size(),
        kernels::SetEntries<double>{force_entries_.data(), force_values_.data(), flat(forces)});
  };
  return equations(add_forces, true);
}

/// Takes the reactions out of `residual_` first.
Residual Solver::measure_residual(bool must_balance) {
  const Buffer<Id>& held = stiffness_.held();
  for_each(*device_, held.size(),
           kernels::TakeEntries{held.data(), flat(residual_), reactions_.data()});
  reduce(*device_, flat_size(residual_),
         kernels::MeasureForces{flat(residual_), every_fourth_.data()}, force_sums_.data());
  reduce(*device_, reactions_.size(), kernels::Dot<double>{reactions_.data(), reactions_.data()},
         force_sums_.data() + kernels::MeasureForces::sums);
  std::vector<double> sums = force_sums_.download();
  stiffness_.comm().sum(sums);
  const double net = std::hypot(sums[0], sums[1], sums[2]);
  return {&residual_, std::sqrt(sums[3]),
          must_balance ? net / force_scale(std::sqrt(sums[3] + sums[4])) : 0};
}

/// The size of the forces on the specimen.
double Solver::force_scale(double reaction_norm) const {
  double applied = 0;
  for (const double force : loading_->whole_forces().values) applied += std::abs(force);
  double prescribed = 0;
  for (const double value : loading_->whole_held().values)
    prescribed = std::max(prescribed, std::abs(value));
  // A prescribed rigid motion takes no force, and would leave only rounding to compare with. So at
  // least this share of a prescribed displacement is taken to strain a voxel.
  constexpr double least_strain_share = 1e-6;
  const double least = least_strain_share * stiffness_.unit() * prescribed;
  // About the total force on one side of the specimen, since the norm covers two sides and three
  // components.
  const double reactions = (reaction_norm / 4 + least) *
                           std::sqrt(static_cast<double>(loading_->whole_held().entries.size()));
  return std::max(applied, prescribed > 0 ? reactions : 0);
}

std::vector<Convergence> Solver::iterate(std::span<const Equations> equations,
                                         std::span<DoubleVector> u, const Accuracy& accuracy) {
  std::vector<Convergence> states;
  while (states.size() < u.size()) {
    const Index next = states.size();
    if (substructures_) {
      states.push_back(refine(stiffness_, *substructures_, equations[next], u[next], accuracy));
    } else if (const Preconditioner cycle = multigrid_->preconditioner(); relaxation_) {
      states.push_back(relax(stiffness_, *relaxation_, {&*gradients_, cycle}, equations[next],
                             u[next], accuracy));
    } else {
      const Index sides = std::min(sides_abreast(), u.size() - next);
      std::ranges::copy(gradients_->solve(stiffness_, cycle, equations.subspan(next, sides),
                                          u.subspan(next, sides), accuracy),
                        std::back_inserter(states));
    }
  }
  return states;
}

}  // namespace voxfit::fem
