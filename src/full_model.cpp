#include "src/full_model.hpp"

#include <fmt/format.h>

namespace voxfit {

FullModel::FullModel(const Model& model, kernels::Device& device, const Progress& progress)
    : model_(&model),
      device_name_(device.name()),
      solver_(device, model.mesh, model.spec.solver.options) {
  solver_.on_iteration = [this, progress](const fem::Convergence& state) {
    progress(fmt::format("full solve {}, load {}: iteration {}, error {:.1e}", solves_ + 1,
                         model_->loads[load_].name, state.iterations, std::min(state.error, 1.0)));
  };
}

void FullModel::prepare(Index load, const std::vector<Material>& materials) {
  if (load == load_ && materials == materials_) return;
  load_ = load;
  materials_ = materials;
  solver_.prepare(model_->loads[load].loading, lame_of(materials, model_->phases));
}

fem::Accuracy FullModel::accuracy() const {
  return {.tolerance = model_->spec.solver.tolerance,
          .max_iterations = model_->spec.solver.max_iterations};
}

fem::Convergence FullModel::counted(const fem::Convergence& convergence) {
  ++solves_;
  iterations_ += convergence.iterations;
  return convergence;
}

LoadSolution FullModel::solve(fem::ExactVector& u, const fem::Accuracy& accuracy) {
  return examine(u, counted(solver_.solve(u, accuracy)));
}

LoadSolution FullModel::solve_cold() {
  fem::ExactVector u = zero_vector();
  const fem::Convergence convergence = counted(solver_.solve(u, accuracy()));
  // The host's copy of the solution would otherwise be the peak.
  solver_.release_scratch();
  return examine(u, convergence);
}

LoadSolution FullModel::examine(const fem::ExactVector& u, const fem::Convergence& convergence) {
  const Load& load = model_->loads[load_];
  LoadSolution solution;
  solution.convergence = convergence;
  solution.displacements = u.download();
  load.loading.free_motions().remove_from(model_->mesh, solution.displacements);
  solution.reactions = load.loading.reactions(model_->mesh, lame_of(materials_, model_->phases),
                                              solution.displacements);
  solution.misfit =
      load.comparison.misfit(model_->mesh, solution.displacements, solution.reactions);
  return solution;
}

fem::Convergence FullModel::solve_derivative(fem::ExactVector& u,
                                             const std::vector<fem::Lame>& rates,
                                             fem::ExactVector& derivative,
                                             const fem::Accuracy& accuracy) {
  solver_.prescribe(u);
  return counted(solver_.solve_derivative(u, rates, derivative, accuracy));
}

fem::Field FullModel::respond(const Eigen::VectorXd& held, const fem::Field& forces,
                              double tolerance, bool& converged) {
  const std::vector<fem::Id>& entries = model_->loads[load_].loading.held().entries;
  fem::Field start(model_->mesh.node_count());
  for (Index i = 0; i < entries.size(); ++i) start[entries[i] / 4][entries[i] % 4] = held(i);
  fem::ExactVector u = zero_vector();
  u.upload(start);
  fem::ExactVector pushes = zero_vector();
  pushes.upload(forces);
  fem::Accuracy rough = accuracy();
  rough.tolerance = tolerance;
  converged &= counted(solver_.solve_for(pushes, u, rough)).converged;
  return u.download();
}

void FullModel::complete(std::vector<LoadSolution> solutions, Result& result) {
  solutions.resize(model_->loads.size());
  result.warnings.insert(result.warnings.begin(), model_->warnings.begin(), model_->warnings.end());
  for (Index l = 0; l < solutions.size(); ++l) {
    LoadSolution& solution = solutions[l];
    const bool cold = solution.displacements.empty();
    prepare(l, result.materials);
    if (cold) solution = solve_cold();
    const fem::Convergence& convergence = solution.convergence;
    const double load_norm = cold ? convergence.first_residual : solver_.load_norm();
    solution.relative_residual = load_norm > 0 ? convergence.residual / load_norm : 0;
    solution.measures =
        measure_specimen(*model_, l, result.materials, solution.displacements, solution.reactions);
    if (convergence.converged) continue;
    result.converged = false;
    result.warnings.push_back(
        fmt::format("load '{}' did not converge: its estimated error is {:.1e} after {} iterations",
                    model_->loads[l].name, convergence.error, convergence.iterations));
  }
  result.device = device_name_;
  result.loads = std::move(solutions);
  result.full_solves = solves_;
  result.iterations = iterations_;
}

Result solve(const Model& model, const std::vector<Material>& materials, kernels::Device& device,
             const Progress& progress) {
  Stopwatch watch;
  Result result;
  result.command = "solve";
  result.materials = materials;
  FullModel full(model, device, progress);
  result.seconds.setup = watch.lap();
  full.complete({}, result);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
