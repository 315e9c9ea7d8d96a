#include "fem/stepping/newmark.hpp"

namespace voxfit::fem {

Newmark::Newmark(Device& device, Solver& solver, const Mesh& mesh, const Loading& loading,
                 Elasticity materials, const Dynamics& dynamics, double amplitude)
    : device_(&device),
      solver_(&solver),
      stiffness_(&solver.stiffness()),
      mesh_(&mesh),
      loading_(&loading),
      materials_(std::move(materials)),
      dynamics_(dynamics),
      amplitude_(amplitude),
      mass_(device, lump(mesh, dynamics.densities)),
      forces_(vector_of(device, mesh, loading.forces())),
      prescribed_(vector_of(device, mesh, loading.held())),
      u_(solver.zero_vector()),
      velocity_(solver.zero_vector()),
      elastic_(solver.zero_vector()),
      move_(solver.zero_vector()),
      scratch_(solver.zero_vector()) {
  const auto& [densities, step, mass_damping, stiffness_damping] = dynamics;
  std::vector<double> inertia = densities;
  for (double& value : inertia) value *= (4 / step + 2 * mass_damping) / step;
  solver.prepare(loading, multiplied(materials_, 1 + 2 * stiffness_damping / step), inertia);
  add(amplitude, prescribed_, u_);
  find_elastic_forces();
}

void Newmark::add(double scale, const DoubleVector& from, DoubleVector& to) {
  for_each(*device_, flat_size(to), kernels::AddScaled{flat(from), scale, flat(to)});
}

void Newmark::add_momentum(double scale, DoubleVector& to) {
  for_each(*device_, flat_size(to),
           kernels::AddProducts<double>{flat(mass_), flat(velocity_), scale, flat(to)});
}

void Newmark::find_elastic_forces() {
  elastic_.clear();
  stiffness_->subtract_product(materials_, u_, elastic_);
}

Convergence Newmark::advance(double amplitude, const Accuracy& accuracy) {
  const double step = dynamics_.step;
  const double rise = amplitude - amplitude_;
  scratch_.clear();
  add(std::exchange(amplitude_, amplitude) + amplitude, forces_, scratch_);
  add(2, elastic_, scratch_);
  add_momentum(4 / step, scratch_);
  // The last move is the guess.
  stiffness_->clear_held(move_);
  add(rise, prescribed_, move_);
  Convergence convergence = solver_->solve_for(scratch_, move_, accuracy);
  convergence.first_residual = std::max(convergence.first_residual, stiffness_->norm(scratch_));

  add(1, move_, u_);
  add(-2, velocity_, velocity_);
  add(2 / step, move_, velocity_);
  // A held node gets the step's mean velocity. The trapezoidal rule would swing about that for
  // ever, after each kink of the amplitude.
  stiffness_->clear_held(velocity_);
  add(rise / step, prescribed_, velocity_);
  find_elastic_forces();
  return convergence;
}

std::vector<Point> Newmark::reactions() {
  scratch_.clear();
  add(1, u_, scratch_);
  // Beside a support that moves, the free nodes' velocities swing and the held ones' do not. Their
  // difference would count as a rate of strain, so the step's mean velocity stands in for both.
  const bool driven =
      std::ranges::any_of(loading_->whole_held().values, [](double value) { return value != 0; });
  add(dynamics_.stiffness_damping / (driven ? dynamics_.step : 1), driven ? move_ : velocity_,
      scratch_);
  return loading_->reactions(*mesh_, materials_, scratch_.download(), amplitude_);
}

Energies Newmark::energies() {
  scratch_.clear();
  add_momentum(1, scratch_);
  return {stiffness_->dot(scratch_, velocity_) / 2, -stiffness_->dot(elastic_, u_) / 2,
          amplitude_ * stiffness_->dot(forces_, u_)};
}

}  // namespace voxfit::fem
