#include "src/full_model.hpp"

#include <fmt/format.h>

#include <deque>

#include "src/job/dealer.hpp"

namespace voxfit {

FullModel::FullModel(const Model& model, kernels::Device& device, Job job)
    : model_(&model), job_(std::move(job)), solver_(device, model.mesh, model.spec.solver.options) {
  solver_.on_iteration = [this](const fem::Convergence& state) {
    job_.progress(fmt::format("full solve {}, load {}: iteration {}, error {:.1e}", solves_ + 1,
                              model_->loads[load_].name, state.iterations,
                              std::min(state.error, 1.0)));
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
          .max_iterations = model_->spec.solver.max_iterations,
          .deadline = job_.deadline};
}

void FullModel::count(Index solves, Index iterations) {
  solves_ += solves;
  iterations_ += iterations;
}

Checksum FullModel::key(const fem::Accuracy& accuracy) const {
  return checksum(load_, materials_, model_->loads[load_].loading.held().values, accuracy.tolerance,
                  accuracy.reduction);
}

fem::Convergence FullModel::step(Checksum inputs, fem::ExactVector& u, fem::Field& field,
                                 const std::function<fem::Convergence()>& solve) {
  fem::Convergence convergence;
  fem::Solver::Experience experience{};
  const auto work = [&] {
    convergence = solve();
    experience = solver_.experience();
    field = u.download();
  };
  if (!job_.once(inputs, work, convergence, experience, field)) {
    solver_.adopt(experience);
    u.upload(field);
  }
  count(1, convergence.iterations);
  return convergence;
}

LoadSolution FullModel::solve(fem::ExactVector& u, const fem::Accuracy& accuracy) {
  fem::Field field;
  const fem::Convergence convergence =
      step(key(accuracy), u, field, [&] { return solver_.solve(u, accuracy); });
  return examine(std::move(field), convergence);
}

LoadSolution FullModel::solve_cold() {
  fem::ExactVector u = zero_vector();
  fem::Field field;
  const fem::Convergence convergence = step(key(accuracy()), u, field, [&] {
    const fem::Convergence outcome = solver_.solve(u, accuracy());
    // The host's copy of the solution would otherwise be the peak.
    solver_.release_scratch();
    return outcome;
  });
  return examine(std::move(field), convergence);
}

double FullModel::estimate_error(fem::ExactVector& u) {
  double error = 0;
  job_.once(
      key({}), [&] { error = solver_.estimate_error(u); }, error);
  return error;
}

LoadSolution FullModel::examine(fem::Field displacements, const fem::Convergence& convergence) {
  const Load& load = model_->loads[load_];
  LoadSolution solution;
  solution.convergence = convergence;
  solution.displacements = std::move(displacements);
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
  fem::Field field;
  return step(checksum(key(accuracy), rates), derivative, field,
              [&] { return solver_.solve_derivative(u, rates, derivative, accuracy); });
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
  converged &= step(checksum(key(rough), held, forces), u, start, [&] {
                 return solver_.solve_for(pushes, u, rough);
               }).converged;
  return start;
}

LoadSolution FullModel::finish(Index load, const std::vector<Material>& materials,
                               LoadSolution solution) {
  const bool cold = solution.displacements.empty();
  if (cold) {
    forget();
    solver_.start_afresh();
  }
  prepare(load, materials);
  if (cold) solution = solve_cold();
  const double load_norm = cold ? solution.convergence.first_residual : solver_.load_norm();
  solution.relative_residual = load_norm > 0 ? solution.convergence.residual / load_norm : 0;
  solution.measures =
      measure_specimen(*model_, load, materials, solution.displacements, solution.reactions);
  return solution;
}

void judge_solves(const Model& model, const Job& job, Result& result) {
  result.warnings.insert(result.warnings.begin(), model.warnings.begin(), model.warnings.end());
  for (Index l = 0; l < result.loads.size(); ++l) {
    const fem::Convergence& convergence = result.loads[l].convergence;
    if (convergence.converged) continue;
    result.fail(
        fmt::format("load '{}' did not converge: its estimated error is {:.1e} after {} iterations",
                    model.loads[l].name, convergence.error, convergence.iterations));
  }
  result.out_of_time = !result.converged && job.out_of_time();
  if (!result.out_of_time) return;
  result.warnings.push_back(
      fmt::format("the time limit stopped the run, and these results are the best so far{}",
                  job.journal != nullptr ? "; --resume goes on from here" : ""));
}

Result solve(const Model& model, const std::vector<Material>& materials, kernels::Device& device,
             const Job& job) {
  Stopwatch watch;
  Result result;
  result.command = "solve";
  result.device = job.names_with(device);
  result.materials = materials;
  result.loads.resize(model.loads.size());
  std::deque<FullModel> solvers;
  for (kernels::Device* own : job.devices_with(device)) solvers.emplace_back(model, *own, job);
  result.seconds.setup = watch.lap();

  Dealer(std::vector<Index>(solvers.size(), 1), 1)
      .deal(model.loads.size(), [&](Index own, Index load, Index /*one*/) {
        result.loads[load] = solvers[own].finish(load, materials);
      });
  for (const FullModel& solver : solvers) {
    result.full_solves += solver.solves();
    result.iterations += solver.iterations();
  }
  judge_solves(model, job, result);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
