#include "src/app/self_check.hpp"

#include <fmt/format.h>

#include "ea/chains.hpp"
#include "fem/mechanics/sensitivity.hpp"
#include "fem/mechanics/stress.hpp"
#include "fem/solvers/batch/batch_solver.hpp"
#include "kernels/launch/launch.hpp"
#include "src/examples/examples.hpp"
#include "src/problem/enrichment.hpp"
#include "src/problem/reduced_batch.hpp"
#include "src/studies/solve.hpp"

namespace voxfit {
namespace {

using kernels::Device;

/// Large enough for three multigrid levels, and lopsided so that no error cancels.
Image holed_block() {
  Image image{.size = {11, 9, 13}, .spacing = Point{1, 1.25, 0.75}};
  auto& labels = image.voxels.emplace<std::vector<std::uint8_t>>();
  for (int i = 0; i < 11 * 9 * 13; ++i) labels.push_back(i % 7 == 3 ? 0 : 1 + i / 40 % 2);
  return image;
}

Analysis self_check_analysis() {
  Example example = find_example("trabecular");
  example.specimen = holed_block;
  example.probe_spacing = 2;
  const VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu(1));
  return set_up(experiment.spec, experiment.inputs);
}

/// On an objective that all devices round alike, since any difference changes a search's course.
void exercise_searches(Device& device, std::vector<double>& numbers) {
  const ea::Objective spheres = [&](const ea::Batch& batch) {
    for (Index k = 0; k < batch.objectives; ++k) {
      for_each(device, batch.count,
               kernels::Sphere{1, batch.stride, batch.genes + k * batch.stride,
                               batch.fitness + k * batch.stride});
    }
  };
  ea::Population ranked(device, 2,
                        {.size = 40, .algorithm = ea::Algorithm::nsga2, .objectives = 2});
  numbers.push_back(ranked.evolve(spheres, 2).back());
  numbers.push_back(0);
  for (const ea::Individual& individual : ranked.download()) numbers.back() += individual.fitness;
  int stages = 2;
  const std::vector<double> draws =
      ea::draw_sample(device, spheres, 1, {.draws = 8}, [&] { return stages-- > 0; }).genes;
  numbers.push_back(std::accumulate(draws.begin(), draws.end(), 0.0, [](double sum, double gene) {
    return sum + std::abs(gene - 0.5);
  }));
}

/// Two scans of waves, a fraction of a voxel apart.
void exercise_correlation(Device& device, std::vector<double>& numbers) {
  constexpr const char* text =
      "image.file = 'a'\nload.a.measured = { scan = 'b', window = 9, step = 5 }";
  Arrays scans;
  for (const auto& [name, shift] : {std::pair("a", 0.0), {"b", 0.4}}) {
    Image scan{.size = {16, 16, 16}, .spacing = Point{1, 1, 1}};
    auto& greys = scan.voxels.emplace<std::vector<double>>();
    for (int i = 0; i < 16 * 16 * 16; ++i) {
      const Eigen::Array3d at = Eigen::Array3i(i % 16, i / 16 % 16, i / 256).cast<double>() - shift;
      greys.push_back((0.4 * at + 0.02 * at * at).sin().sum());
    }
    scans[name] = scan;
  }
  const Case spec = parse_case(text, "");
  const Inputs inputs = read_inputs(spec, scans);
  const Analysis analysis = set_up(spec, inputs, segment_inputs(spec, inputs), {}, {&device});
  const Dvc& dvc = *analysis.problem.experiments[0].dvc;
  numbers.push_back(dvc.tracks().second.sum() - dvc.tracks().first.sum());
  numbers.push_back(dvc.greys.blocks.at(0).information.trace() + dvc.greys.blocks[0].residual);
}

/// A time step gets one iteration, since more would hide a faulty kernel.
void exercise_time_steps(Device& device, std::vector<double>& numbers) {
  constexpr const char* text =
      R"(image = { file = "block", crop = { start = [0, 0, 0], size = [4, 3, 6] } }
material.all = { grey = [1, 2], E = 1, nu = 0.3, mass_density = 0.1 }
load.push.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.push.boundary.top = { face = "z+", displacement = { z = -1 } }
load.push.time = { step = 1, steps = 1 }
solver.max_iterations = 1)";
  Analysis analysis = set_up(parse_case(text, "self-check"), {holed_block(), {}, {Table{}}});
  for (const fem::Method method : {fem::Method::multigrid, fem::Method::substructure}) {
    analysis.problem.solver.options.method = method;
    numbers.push_back(
        solve(analysis, given_materials(analysis.spec, {}), device).loads[0].reactions[1][2]);
  }
}

/// One iteration for two right sides, which on a GPU share their launches.
void exercise_sides(Problem problem, const std::vector<Material>& materials, Device& device,
                    std::vector<double>& numbers) {
  problem.solver.max_iterations = 1;
  FullProblem full(problem, device);
  full.prepare(0, materials);
  const auto held = std::ssize(problem.experiments[0].loading.whole_held().values);
  const Eigen::VectorXd ramp = Eigen::VectorXd::LinSpaced(held, 0, 1);
  bool converged = true;
  for (const fem::DoubleVector& u :
       full.solve_for(std::array{RightSide{ramp}, RightSide{(9 * ramp).array().sin()}},
                      {.tolerance = 0}, converged)) {
    fem::DoubleVector forces = full.zero_vector();
    full.solver().stiffness().subtract_product(u, forces);
    full.solver().stiffness().clear_held(forces);
    numbers.push_back(full.solver().stiffness().norm(forces));
  }
}

/// A plate with thin ribs, which has thin parts and four levels. One iteration shows any faulty
/// step of a cycle.
void exercise_cycle(Device& device, std::vector<double>& numbers) {
  constexpr const char* text = R"(image.file = "plate"
material.all = { grey = [1, 1], E = 1, nu = 0.3 }
load.bend.boundary.left = { face = "x-", displacement = { x = 0, y = 0, z = 0 } }
load.bend.boundary.right = { face = "x+", displacement = { x = 0, y = 1, z = 1 } }
solver.max_iterations = 1)";
  Image plate{.size = {25, 13, 9}, .spacing = Point{1, 1, 1}};
  auto& greys = plate.voxels.emplace<std::vector<std::uint8_t>>();
  for (int i = 0; i < 25 * 13 * 9; ++i)
    greys.push_back(i / (25 * 13) < 4 || i % (25 * 13) % 83 == 7 ? 1 : 0);
  const Analysis analysis = set_up(parse_case(text, "self-check"), {plate, {}, {Table{}}});
  const auto materials = given_materials(analysis.spec, {});
  const LoadSolution bent = solve(analysis, materials, device).loads[0];
  numbers.push_back(bent.reactions[1][2]);
  numbers.push_back(bent.convergence.residual);
  const fem::EnergyProbe probe(device, analysis.problem.mesh(),
                               analysis.problem.specimen->elasticity(materials),
                               bent.displacements);
  numbers.push_back(probe.with({device, bent.displacements}).locked);
  exercise_sides(analysis.problem, materials, device, numbers);
}

/// The anisotropic products, projections and energies, and a map's weighted product.
void exercise_anisotropy(Device& device, std::vector<double>& numbers) {
  constexpr const char* text =
      R"(image = { file = "block", crop = { start = [0, 0, 0], size = [6, 5, 7] } }
material.plain = { label = 1, E = 1, nu = 0.3 }
load.push.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.push.boundary.top = { face = "z+", displacement = { z = -1 }, reaction = { z = -9, sigma = 1 } }
[material.fibres]
label = 2
symmetry = "transverse"
E1 = 1
E3 = { min = 1, max = 9 }
G13 = 0.5
nu12 = 0.3
nu13 = 0.1
angle1 = 20
angle2 = 35)";
  const Problem problem =
      set_up(parse_case(text, "self-check"), {holed_block(), {}, {Table{}}}).problem;
  FullProblem full(problem, device);
  ReducedProblem reduced(full);
  const SolvedTrial trial = BasisEnrichment(reduced).solve(reduced.middle(), Effort::checking);
  numbers.push_back(1 + 5e-4 * static_cast<double>(full.iterations()));
  numbers.push_back(ReducedBatch(reduced, device).responses(Genes::Ones(1)).bottomRows(1).sum());
  const fem::DoubleVector& u = *trial.loads[0].on_device;
  std::vector<float> energies =
      fem::EnergyProbe(device, problem.mesh(), problem.elasticity(reduced.middle()), u.download())
          .with(u)
          .of_elements;
  numbers.push_back(std::reduce(energies.begin(), energies.end()));
  for (Index e = 0; e < energies.size(); ++e)
    energies[e] *= static_cast<float>(problem.specimen->material_of(e));
  fem::DoubleVector forces = full.zero_vector();
  full.solver().stiffness().subtract_weighted_product(energies, u, forces);
  numbers.push_back(full.solver().stiffness().norm(forces));
  const fem::ElementLoads loads = element_loads(full.solver().stiffness(), u, 2, 2);
  numbers.push_back(loads.energy * loads.stresses[0] * loads.intensities.back());
  exercise_sides(problem, problem.parameters.materials(reduced.middle()), device, numbers);
}

/// Only ranks need this kernel, and each checks its device alone.
template <class T>
double exercise_seam(Device& device) {
  using Ids = kernels::Buffer<fem::Id>;
  const Ids nodes(device, std::vector<fem::Id>{1, 0});
  const Ids start(device, {0, 2, 5});
  const Ids sources(device, {0, 2, 1, 2, 0});
  using Node = kernels::Node<T>;
  const kernels::NodeBuffer<T> values(
      device, std::vector{Node{{1, 2, 3, 0}}, Node{{5, 7, 11, 0}}, Node{{13, 17, 19, 0}}});
  kernels::NodeBuffer<T> field = kernels::zero_nodes<T>(device, 2);
  for_each(device, nodes.size(),
           kernels::AverageCopies<T>{nodes.data(), start.data(), sources.data(), values.data(),
                                     field.data(), false});
  const auto means = field.download();
  return means[0][0] + 3 * means[1][2];
}

/// A few numbers that every kernel has a part in.
std::vector<double> exercise(const Analysis& analysis, Device& device) {
  const Problem& problem = analysis.problem;
  FullProblem full(problem, device);
  ReducedProblem reduced(full);
  BasisEnrichment enrichment(reduced);
  std::vector<double> numbers;
  for (const double gene : {0.2, 0.9}) {
    const SolvedTrial trial = enrichment.solve(Eigen::Vector2d(gene, 0.5), Effort::exact);
    numbers.push_back(trial.converged ? trial.loads[0].misfit.chi2 : std::nan(""));
    // A faulty preconditioner still converges, only later.
    numbers.push_back(1 + 5e-4 * static_cast<double>(trial.loads[0].convergence.iterations));
  }
  // So large a basis is projected by nodes.
  const fem::SingleVector lift = reduced.model(0).lift(0);
  numbers.push_back(
      reduced.projector().project(lift, {device, std::vector(24, lift.data())}).sum());
  ea::Population population(device, problem.parameters.size(), {.size = 40});
  numbers.push_back(population.evolve(reduced.objective(), 3).back());
  numbers.push_back(0);
  for (const ea::Individual& individual : population.download())
    numbers.back() += individual.fitness;

  const Eigen::Matrix2d pair{{0.3, 0.8}, {0.6, 0.1}};
  numbers.push_back(ReducedBatch(reduced, device).responses(pair).bottomRows(1).sum());
  fem::BatchSolver batch(device, problem.mesh(), kernels::block_size);
  const auto materials = problem.elasticity(pair.col(0));
  numbers.push_back(
      batch.solve(problem.experiments[0].loading, {materials}, {}, {.max_iterations = 2})[0].error);
  numbers.push_back(
      problem.experiments[0].loading.reactions(problem.mesh(), materials, batch.solution(0))[1][2]);
  exercise_searches(device, numbers);
  const auto held = std::ssize(problem.experiments[0].loading.whole_held().values);
  enrichment.add_modes(0, Eigen::VectorXd::LinSpaced(held, 0, 1), 1, pair.col(0));
  numbers.push_back(ReducedBatch(reduced, device).responses(pair).row(0).sum());

  Analysis relaxed = analysis;
  relaxed.problem.solver = {.options = {.method = fem::Method::relaxation}, .max_iterations = 1};
  const SolveResult result =
      solve(relaxed, problem.parameters.materials(Eigen::Vector2d(0.2, 0.5)), device);
  numbers.push_back(result.loads[0].reactions[1][2]);
  exercise_cycle(device, numbers);
  numbers.push_back(exercise_seam<float>(device) + exercise_seam<double>(device));
  exercise_anisotropy(device, numbers);
  exercise_time_steps(device, numbers);
  exercise_correlation(device, numbers);
  return numbers;
}

}  // namespace

void self_check(Device& device) {
  const Analysis analysis = self_check_analysis();
  const auto expected = exercise(analysis, *kernels::open_cpu(1, kernels::InstructionSet::sse2));
  const auto found = exercise(analysis, device);
  for (Index i = 0; i < expected.size(); ++i) {
    if (std::abs(found[i] - expected[i]) <= 1.5e-3 * std::abs(expected[i])) continue;
    throw kernels::DeviceError(
        fmt::format("{} failed its self-check: figure {} is {:.7g}, not {:.7g}", device.name(),
                    i + 1, found[i], expected[i]));
  }
}

}  // namespace voxfit
