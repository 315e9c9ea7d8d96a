#include "src/problem/full_problem.hpp"

#include <fmt/format.h>

#include "fem/mechanics/stress.hpp"
#include "src/base/errors.hpp"
#include "src/problem/tolerances.hpp"

namespace voxfit {

FullProblem::FullProblem(const Problem& problem, kernels::Device& device, Job job) try
    : device_(&device),
      problem_(problem),
      job_(std::move(job)),
      solver_(device, problem_.mesh(), problem_.solver.options, job_.resources),
      readouts_(problem_.experiments.size()) {
  solver_.on_iteration = [this](const fem::Convergence& state) {
    job_.progress(fmt::format("full solve {}, load {}: iteration {}, error {:.1e}", solves_ + 1,
                              experiment().name(), state.iterations, std::min(state.error, 1.0)));
  };
} catch (const fem::FactorsTooLarge& error) {
  throw InputError("{}: {}; use solver.method = \"multigrid\", or image.crop or image.coarsen",
                   problem.where, error.what());
}

void FullProblem::prescribe(Index load, const Eigen::VectorXd& held) {
  problem_.experiments[load].loading.prescribe({held.begin(), held.end()});
  forget();
}

const fem::Readout& FullProblem::readout(Index load) {
  const Experiment& own = problem_.experiments[load];
  if (!readouts_[load])
    readouts_[load].emplace(*device_, own.mesh(), own.loading,
                            own.observation->measurement().sampler);
  return *readouts_[load];
}

fem::ReducedModel::Reading FullProblem::read(Index load, const fem::DoubleVector& u) {
  return {readout(load).boundary_values(u), problem_.experiments[load]
                                                .observation->measurement()
                                                .values_for(readout(load).samples(u))
                                                .reshaped()};
}

void FullProblem::prepare(Index load, const std::vector<Material>& materials) {
  if (load == load_ && materials == materials_) return;
  if (problem_.experiments[load].spec.time)
    throw InputError("{}: a time history can only be solved",
                     problem_.experiments[load].spec.where);
  for (const Material& material : materials) {
    if (!material.is_isotropic() && !(material.orthotropic().definiteness() > 0))
      throw std::logic_error("a stiffness that is not positive definite was about to be solved");
  }
  load_ = load;
  materials_ = materials;
  solver_.prepare(problem_.experiments[load].loading, problem_.specimen->elasticity(materials));
}

fem::Accuracy FullProblem::accuracy() const {
  return {.tolerance = problem_.solver.tolerance,
          .max_iterations = problem_.solver.max_iterations,
          .deadline = {job_.deadline, problem_.mesh().comm(), job_.now}};
}

void FullProblem::count(Index solves, Index iterations) {
  solves_ += solves;
  iterations_ += iterations;
}

Checksum FullProblem::key(const fem::Accuracy& accuracy) const {
  // Stopped jobs rely on an isotropic material's having only its own constants here.
  std::vector<double> values;
  for (const Material& material : materials_) {
    std::copy_n(material.values.begin(),
                material.is_isotropic() ? Material::e1 : Material::constant_count,
                std::back_inserter(values));
  }
  // They also rely on this mark of a rough solve, whatever its reduction.
  constexpr double rough = 1e-2;
  return checksum(load_, values, experiment().loading.whole_held().values, accuracy.tolerance,
                  accuracy.reduction > 0 ? rough : 0.0);
}

/// A GPU repeats its first half second of solves sooner than it would download and write them.
bool FullProblem::stores_solves() const {
  constexpr Index element_iterations_repeated = 100'000'000;
  return job_.journal != nullptr &&
         (!device_->is_gpu() ||
          iterations_ * problem_.specimen->elements > element_iterations_repeated);
}

std::vector<fem::Convergence> FullProblem::step(
    Checksum inputs, std::span<fem::DoubleVector> vectors,
    const std::function<std::vector<fem::Convergence>(Pass)>& solve) {
  const Pass own{job_.spread.rank(), job_.spread.alone() ? vectors.size() : 1};
  const bool stored = stores_solves();
  std::vector<fem::Convergence> states;
  fem::Solver::SolverState solver_state{};
  // The journal can read and write a CPU's only vector where it lies.
  const bool in_place = !device_->is_gpu() && job_.spread.alone() && vectors.size() == 1;
  fem::Field fields;
  const auto work = [&] {
    if (own.first < vectors.size()) {
      states = solve(own);
      std::vector<fem::Field> each;
      for (Index i = 0; i < own.size && !in_place && (stored || !job_.spread.alone()); ++i)
        each.push_back(vectors[own.first + i].download());
      fields = each.size() == 1 ? std::move(each[0]) : fem::concatenated(each);
    }
    solver_state = solver_.state();
    states = job_.spread.gather(std::move(states));
    fields = job_.spread.gather(std::move(fields));
  };
  const bool ran = in_place ? job_.once_if(stored, inputs, work, states, solver_state, vectors[0])
                            : job_.once_if(stored, inputs, work, states, solver_state, fields);
  if (!ran) solver_.adopt(solver_state);
  for (Index i = 0; i < vectors.size(); ++i) {
    const Index size = vectors[i].size();
    if (!in_place && (!ran || i < own.first || i >= own.first + own.size))
      vectors[i].upload(std::span(fields).subspan(i * size, size));
    count(1, states[i].iterations);
  }
  return states;
}

LoadSolution FullProblem::solve_once(fem::DoubleVector& u, const fem::Accuracy& accuracy) {
  const auto states = step(key(accuracy), {&u, 1}, [&](Pass) {
    const fem::Convergence state = solver_.solve(u, accuracy);
    // The solver's scratch and a copy of the solution would together set the peak of memory.
    if (accuracy.reduction == 0) solver_.release_scratch();
    return std::vector{state};
  });
  return examine(u, states[0]);
}

LoadSolution FullProblem::solve(fem::DoubleVector& u, const fem::Accuracy& accuracy) {
  LoadSolution solution = solve_once(u, accuracy);
  if (accuracy.reduction > 0 || !solution.convergence.converged) return solution;
  const double wanted = wanted_force_error(accuracy.tolerance);
  fem::Accuracy tighter = accuracy;
  for (int pass = 0;
       pass < most_tightenings && solution.force_error > wanted && solution.convergence.converged;
       ++pass) {
    const fem::Convergence before = solution.convergence;
    tighter.tolerance = std::max(0.2 * before.error * wanted / solution.force_error, 1e-15);
    solution = solve_once(u, tighter);
    solution.convergence.iterations += before.iterations;
  }
  solution.convergence.converged = solution.convergence.error <= accuracy.tolerance &&
                                   solution.force_error <= most_force_error(accuracy.tolerance);
  return solution;
}

bool FullProblem::improve(fem::DoubleVector& u, const fem::Accuracy& accuracy) {
  const auto solve = [&](Pass) { return std::vector{solver_.solve(u, accuracy)}; };
  if (step(key(accuracy), {&u, 1}, solve)[0].iterations > 0) return true;
  --solves_;
  return false;
}

double FullProblem::estimate_error(fem::DoubleVector& u) {
  double error = 0;
  const auto work = [&] {
    if (job_.spread.leads()) error = solver_.estimate_error(u);
    error = job_.spread.sum(error);
  };
  job_.once(key({}), work, error);
  return error;
}

void FullProblem::fetch(Index load, LoadSolution& solution) const {
  if (!solution.on_device) return;
  solution.displacements = std::exchange(solution.on_device, nullptr)->download();
  problem_.experiments[load].loading.free_motions().remove_from(problem_.mesh(),
                                                                solution.displacements);
}

LoadSolution FullProblem::examine(const fem::DoubleVector& u, const fem::Convergence& convergence) {
  const Experiment& load = experiment();
  fem::ReducedModel::Reading reading;
  // Free motions change no force, and only the host can take them out of the samples.
  if (load.loading.free_motions().count() == 0 || load.observation->size() == 0) {
    reading = read(load_, u);
  } else {
    fem::Field field = u.download();
    load.loading.free_motions().remove_from(problem_.mesh(), field);
    reading = {load.loading.boundary_values(field),
               load.observation->sample(problem_.mesh(), field)};
  }
  LoadSolution solution;
  solution.convergence = convergence;
  const fem::Elasticity elasticity = load.specimen->elasticity(materials_);
  solution.reactions = load.loading.reactions(problem_.mesh(), elasticity, reading.boundary);
  solution.force_error =
      force_error(load, elasticity, reading.boundary, solution.reactions, convergence.residual);
  solution.misfit = load.misfit(std::move(reading.samples), solution.reactions);
  return solution;
}

std::vector<fem::Convergence> FullProblem::solve_derivatives(
    fem::DoubleVector& u, const std::vector<fem::Elasticity>& rates,
    std::span<fem::DoubleVector> derivatives, const fem::Accuracy& accuracy) {
  solver_.prescribe(u);
  Checksum inputs = key(accuracy);
  for (const auto& own : rates) inputs = checksum(inputs, numbers_of(own));
  return step(inputs, derivatives, [&](Pass own) {
    return solver_.solve_derivatives(u, std::span(rates).subspan(own.first, own.size),
                                     derivatives.subspan(own.first, own.size), accuracy);
  });
}

std::vector<Pass> FullProblem::passes(Index count) const {
  std::vector<Pass> all;
  for (Index first = 0; first < count; first += sides_abreast())
    all.push_back({first, std::min(sides_abreast(), count - first)});
  return all;
}

std::vector<fem::DoubleVector> FullProblem::solve_for(std::span<const RightSide> sides,
                                                      Roughness roughness, bool& converged) {
  fem::Accuracy rough = accuracy();
  rough.tolerance = roughness.tolerance;
  rough.reduction = roughness.reduction;
  rough.unconfirmed = roughness.unconfirmed;
  rough.energy_weight = roughness.energy_weight;
  Checksum inputs = key(rough);
  std::vector<fem::DoubleVector> u;
  std::vector<fem::DoubleVector> forces;
  for (const RightSide& side : sides) {
    inputs = checksum(inputs, side.held, problem_.mesh().comm().count(checksum(side.forces)));
    u.push_back(zero_vector());
    forces.push_back(side.forces.empty() ? fem::DoubleVector() : zero_vector());
    forces.back().upload(side.forces);
  }
  const auto solve = [&](Pass) {
    for (Index i = 0; i < sides.size(); ++i)
      solver_.follow_supports(experiment().loading.share_of(sides[i].held).values, u[i]);
    return solver_.solve_for(forces, u, rough);
  };
  converged &= std::ranges::all_of(step(inputs, u, solve), &fem::Convergence::converged);
  return u;
}

LoadSolution FullProblem::integrate_in_time(Index load, const std::vector<Material>& materials,
                                            const StepObserver& observe) {
  const TimeSpec& time = problem_.experiments[load].spec.time.value();
  fem::Dynamics dynamics{{}, time.step, time.mass_damping, time.stiffness_damping};
  for (const Phase& phase : problem_.specimen->phases)
    dynamics.densities.push_back(problem_.specimen->materials[phase.material].mass_density.value());
  forget();
  load_ = load;
  solver_.start_afresh();
  fem::Newmark state(*device_, solver_, problem_.mesh(), problem_.experiments[load].loading,
                     problem_.specimen->elasticity(materials), dynamics, time.amplitude_at(0));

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

LoadSolution FullProblem::post_process(Index load, const std::vector<Material>& materials,
                                       LoadSolution solution) {
  const bool cold = !solution.on_device && solution.displacements.empty();
  if (cold) {
    forget();
    solver_.start_afresh();
  }
  if (solution.held.size() > 0) prescribe(load, solution.held);
  prepare(load, materials);
  if (cold) {
    fem::DoubleVector u = zero_vector();
    solution = solve(u, accuracy());
    solver_.release_iteration();
    solution.on_device = std::make_shared<const fem::DoubleVector>(std::move(u));
  }
  const auto u = solution.on_device
                     ? solution.on_device
                     : std::make_shared<const fem::DoubleVector>(*device_, solution.displacements);
  fetch(load, solution);
  if (experiment().is_measured()) solution.working_strain = working_strain(solver_.stiffness(), *u);
  const double load_norm =
      experiment().loading.norm(problem_.mesh(), problem_.specimen->elasticity(materials));
  solution.relative_residual = load_norm > 0 ? solution.convergence.residual / load_norm : 0;
  if (const auto& points = experiment().model_free)
    solution.model_free = points->misfit(points->sample(problem_.mesh(), solution.displacements));
  if (const Observation& observation = *experiment().observation; observation.measurement().pools) {
    solution.unpooled =
        observation.unpooled_misfit(problem_.mesh(), solution.displacements, solution.misfit);
    solution.misfit.chi2 =
        solution.unpooled->chi2 + experiment().reaction_residuals(solution.reactions).squaredNorm();
    solution.misfit.sigma = solution.unpooled->sigma;
  }
  if (job_.solved) job_.solved(experiment(), materials, solution);
  solution.measures = measure_specimen(
      experiment(), {solver_.stiffness(), *u, solution.displacements, solution.reactions},
      !problem_.scale_is_open());
  return solution;
}

}  // namespace voxfit
