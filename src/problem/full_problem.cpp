#include "src/problem/full_problem.hpp"

#include <fmt/format.h>

#include <deque>

#include "src/base/errors.hpp"
#include "src/job/scheduler.hpp"

namespace voxfit {
namespace {

double wanted_force_error(double tolerance) { return std::max(1e-4, 10 * tolerance); }

std::string why_not_converged(const Model& model, const LoadSolution& solution) {
  const auto [converged, iterations, error, first_residual, residual] = solution.convergence;
  const SolverSpec& solver = model.spec.solver;
  const std::string remedy = solver.options.method == fem::Method::direct
                                 ? ""
                                 : "; solver.method = \"direct\" may do better";
  if (error <= solver.tolerance && solution.force_error > wanted_force_error(solver.tolerance)) {
    return fmt::format(
        "its forces are uncertain by {:.1e} of the largest, since rounding swamps them or the "
        "supports strain nothing{}",
        solution.force_error, remedy);
  }
  return fmt::format("its estimated error is {:.1e} after {} iterations{}", error, iterations,
                     remedy);
}

}  // namespace

FullModel::FullModel(const Model& model, kernels::Device& device, Job job) try
    : device_(&device),
      model_(&model),
      job_(std::move(job)),
      solver_(device, model.mesh, model.spec.solver.options, job_.resources) {
  solver_.on_iteration = [this](const fem::Convergence& state) {
    job_.progress(fmt::format("full solve {}, load {}: iteration {}, error {:.1e}", solves_ + 1,
                              model_->loads[load_].name, state.iterations,
                              std::min(state.error, 1.0)));
  };
} catch (const fem::FactorsTooLarge& error) {
  throw InputError("{}: {}; use solver.method = \"multigrid\", or image.crop or image.coarsen",
                   model.spec.file.string(), error.what());
}

void FullModel::prepare(Index load, const std::vector<Material>& materials) {
  if (load == load_ && materials == materials_) return;
  if (model_->spec.loads[load].time)
    throw InputError("{}: a time history can only be solved", model_->spec.loads[load].where);
  load_ = load;
  materials_ = materials;
  solver_.prepare(model_->loads[load].loading, lame_of(materials, model_->phases));
}

fem::Accuracy FullModel::accuracy() const {
  return {.tolerance = model_->spec.solver.tolerance,
          .max_iterations = model_->spec.solver.max_iterations,
          .deadline = {job_.deadline, model_->mesh.comm(), job_.now}};
}

void FullModel::count(Index solves, Index iterations) {
  solves_ += solves;
  iterations_ += iterations;
}

void FullModel::add_work_to(Result& result) const {
  result.full_solves += solves_;
  result.iterations += iterations_;
}

Checksum FullModel::key(const fem::Accuracy& accuracy) const {
  return checksum(load_, materials_, model_->loads[load_].loading.whole_held().values,
                  accuracy.tolerance, accuracy.reduction);
}

std::vector<fem::Convergence> FullModel::step(Checksum inputs, std::span<fem::DoubleVector> vectors,
                                              fem::Field& fields,
                                              const std::function<fem::Convergence(Index)>& solve) {
  const Index own = job_.spread.rank();
  std::vector<fem::Convergence> states;
  fem::Solver::SolverState solver_state{};
  const auto work = [&] {
    if (own < vectors.size()) {
      states = {solve(own)};
      fields = vectors[own].download();
    }
    solver_state = solver_.state();
    states = job_.spread.gather(std::move(states));
    fields = job_.spread.gather(std::move(fields));
  };
  const bool ran = job_.once(inputs, work, states, solver_state, fields);
  if (!ran) solver_.adopt(solver_state);
  for (Index i = 0; i < vectors.size(); ++i) {
    const Index size = vectors[i].size();
    if (!ran || i != own) vectors[i].upload(std::span(fields).subspan(i * size, size));
    count(1, states[i].iterations);
  }
  return states;
}

LoadSolution FullModel::solve_once(fem::DoubleVector& u, const fem::Accuracy& accuracy) {
  fem::Field field;
  const auto states = step(key(accuracy), {&u, 1}, field, [&](Index) {
    const fem::Convergence state = solver_.solve(u, accuracy);
    // The host's copy of the solution would otherwise be the peak.
    if (accuracy.reduction == 0) solver_.release_scratch();
    return state;
  });
  return examine(std::move(field), states[0]);
}

LoadSolution FullModel::solve(fem::DoubleVector& u, const fem::Accuracy& accuracy) {
  LoadSolution solution = solve_once(u, accuracy);
  if (accuracy.reduction > 0 || !solution.convergence.converged) return solution;
  const double wanted = wanted_force_error(accuracy.tolerance);
  fem::Accuracy tighter = accuracy;
  for (int pass = 0; pass < 4 && solution.force_error > wanted && solution.convergence.converged;
       ++pass) {
    const fem::Convergence before = solution.convergence;
    tighter.tolerance = std::max(0.2 * before.error * wanted / solution.force_error, 1e-15);
    solution = solve_once(u, tighter);
    solution.convergence.iterations += before.iterations;
    solution.convergence.first_residual = before.first_residual;
  }
  solution.convergence.converged =
      solution.convergence.error <= accuracy.tolerance && solution.force_error <= 5 * wanted;
  return solution;
}

double FullModel::estimate_error(fem::DoubleVector& u) {
  double error = 0;
  const auto work = [&] {
    if (job_.spread.leads()) error = solver_.estimate_error(u);
    error = job_.spread.sum(error);
  };
  job_.once(key({}), work, error);
  return error;
}

LoadSolution FullModel::examine(fem::Field displacements, const fem::Convergence& convergence) {
  const Load& load = model_->loads[load_];
  LoadSolution solution;
  solution.convergence = convergence;
  solution.displacements = std::move(displacements);
  load.loading.free_motions().remove_from(model_->mesh, solution.displacements);
  const fem::Elasticity lame = lame_of(materials_, model_->phases);
  solution.reactions = load.loading.reactions(model_->mesh, lame, solution.displacements);
  solution.force_error = load.force_error(model_->mesh, lame, solution.displacements,
                                          solution.reactions, convergence.residual);
  solution.misfit =
      load.comparison.misfit(model_->mesh, solution.displacements, solution.reactions);
  return solution;
}

std::vector<fem::Convergence> FullModel::solve_derivatives(
    fem::DoubleVector& u, const std::vector<fem::Elasticity>& rates,
    std::span<fem::DoubleVector> derivatives, const fem::Accuracy& accuracy) {
  solver_.prescribe(u);
  Checksum inputs = key(accuracy);
  for (const auto& own : rates) inputs = checksum(inputs, own);
  fem::Field fields;
  return step(inputs, derivatives, fields, [&](Index i) {
    return solver_.solve_derivative(u, rates[i], derivatives[i], accuracy);
  });
}

fem::Field FullModel::respond(const Eigen::VectorXd& held, const fem::Field& forces,
                              double tolerance, bool& converged) {
  fem::DoubleVector u(*device_, model_->loads[load_].loading.field_of(model_->mesh, held));
  fem::DoubleVector pushes = zero_vector();
  pushes.upload(forces);
  fem::Accuracy rough = accuracy();
  rough.tolerance = tolerance;
  const Checksum inputs = checksum(key(rough), held, model_->mesh.comm().count(checksum(forces)));
  fem::Field field;
  converged &=
      step(inputs, {&u, 1}, field, [&](Index) { return solver_.solve_for(pushes, u, rough); })[0]
          .converged;
  return field;
}

LoadSolution FullModel::follow(Index load, const std::vector<Material>& materials,
                               const StepObserver& observe) {
  const TimeSpec& time = model_->spec.loads[load].time.value();
  fem::Dynamics dynamics{{}, time.step, time.mass_damping, time.stiffness_damping};
  for (const Phase& phase : model_->phases)
    dynamics.densities.push_back(model_->spec.materials[phase.material].mass_density.value());
  forget();
  load_ = load;
  solver_.start_afresh();
  fem::Newmark state(*device_, solver_, model_->mesh, model_->loads[load].loading,
                     lame_of(materials, model_->phases), dynamics, time.amplitude_at(0));

  LoadSolution solution;
  fem::Convergence& worst = solution.convergence = {.converged = true};
  while (solution.steps < time.steps && worst.converged &&
         (solution.steps == 0 || !job_.out_of_time())) {
    const fem::Convergence own =
        state.advance(time.amplitude_at(time.time_of(++solution.steps)), accuracy());
    count(1, own.iterations);
    worst = {own.converged, worst.iterations + own.iterations, std::max(worst.error, own.error)};
    if (own.first_residual > 0)
      solution.relative_residual =
          std::max(solution.relative_residual, own.residual / own.first_residual);
    observe(load, solution.steps, state);
  }
  solution.displacements = state.displacements();
  solution.reactions = state.reactions();
  return solution;
}

LoadSolution FullModel::finish(Index load, const std::vector<Material>& materials,
                               LoadSolution solution) {
  const bool cold = solution.displacements.empty();
  if (cold) {
    forget();
    solver_.start_afresh();
  }
  prepare(load, materials);
  if (cold) {
    fem::DoubleVector u = zero_vector();
    solution = solve(u, accuracy());
  }
  const double load_norm = cold ? solution.convergence.first_residual : solver_.load_norm();
  solution.relative_residual = load_norm > 0 ? solution.convergence.residual / load_norm : 0;
  solution.measures =
      measure_specimen(*model_, load, materials, solution.displacements, solution.reactions);
  return solution;
}

void conclude(const Model& model, const kernels::Device& device, const Job& job, Result& result) {
  result.device = job.names_with(device);
  result.warnings.insert(result.warnings.begin(), model.warnings.begin(), model.warnings.end());
  for (Index l = 0; l < result.loads.size(); ++l) {
    const fem::Convergence& convergence = result.loads[l].convergence;
    if (const auto& time = model.spec.loads[l].time; time && result.loads[l].steps < time->steps) {
      result.fail(fmt::format("load '{}' stopped after {} of its {} steps", model.loads[l].name,
                              result.loads[l].steps, time->steps));
    }
    if (convergence.converged) continue;
    result.fail(fmt::format("load '{}' did not converge: {}", model.loads[l].name,
                            why_not_converged(model, result.loads[l])));
  }
  result.out_of_time = !result.converged && job.out_of_time();
  if (!result.out_of_time) return;
  result.warnings.push_back(
      fmt::format("the time limit stopped the run, and these results are the best so far{}",
                  job.journal != nullptr ? "; --resume goes on from here" : ""));
}

Result solve(const Model& model, const std::vector<Material>& materials, kernels::Device& device,
             const Job& job, const StepObserver& observe) {
  Stopwatch watch;
  Result result;
  result.command = "solve";
  result.materials = materials;
  result.loads.resize(model.loads.size());
  std::deque<FullModel> solvers;
  for (kernels::Device* own : job.devices_with(device)) solvers.emplace_back(model, *own, job);
  result.seconds.setup = watch.lap();

  Scheduler(std::vector<Index>(solvers.size(), 1), 1, job.now)
      .deal(model.loads.size(), [&](Index own, Index load, Index /*one*/) {
        if (!model.spec.loads[load].time) result.loads[load] = solvers[own].finish(load, materials);
      });
  for (Index load = 0; load < model.loads.size(); ++load) {
    if (model.spec.loads[load].time)
      result.loads[load] = solvers[0].follow(load, materials, observe);
  }
  for (const FullModel& solver : solvers) solver.add_work_to(result);
  conclude(model, device, job, result);
  result.seconds.solve = watch.lap();
  return result;
}

}  // namespace voxfit
