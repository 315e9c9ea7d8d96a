// The experiments of Schlinkmann et al. (2020), each with multigrid beside it.
#include <fmt/format.h>

#include <boost/random/mersenne_twister.hpp>

#include "experiments/experiments.hpp"
#include "experiments/models.hpp"
#include "fem/solvers/relaxation/stencil_grid.hpp"
#include "src/examples/specimens.hpp"
#include "src/studies/solve.hpp"

namespace voxfit::experiments {
namespace {

constexpr const char* on_rollers = R"(
load.a.boundary.left = { face = "x-", displacement = { x = 0 } }
load.a.boundary.front = { face = "y-", displacement = { y = 0 } }
load.a.boundary.bottom = { face = "z-", displacement = { z = 0 } }
)";

Analysis on_three_rollers(Image image, const std::string& rest) {
  return set_up(parse_case("image.file = ''\n" + rest + on_rollers, "generated"),
                {std::move(image), {}, {Table{}}});
}

Image labelled(const Triple<Index>& size, const Point& spacing,
               const std::function<Index(Index voxel)>& label_of) {
  std::vector<std::uint8_t> labels(size[0] * size[1] * size[2]);
  for (Index i = 0; i < labels.size(); ++i) labels[i] = label_of(i);
  return {.size = size, .spacing = spacing, .voxels = std::move(labels)};
}

SolveResult solve_by(Analysis& analysis, const SolverSpec& solver, kernels::Device& device) {
  analysis.problem.solver = solver;
  return solve(analysis, given_materials(analysis.spec, {}), device);
}

double seconds_of(const SolveResult& result) { return result.seconds.setup + result.seconds.solve; }

fem::Census census_of(const Analysis& analysis) {
  const fem::VoxelBox box(analysis.problem.mesh());
  const std::vector<fem::Id> places = box.places(analysis.problem.mesh());
  std::vector<std::uint8_t> held(box.node_count());
  for (const fem::Id entry : analysis.problem.experiments[0].loading.held().entries)
    held[places[entry / 4]] |= kernels::bit(entry % 4);
  return take_census(box, held);
}

bool steel_bar(kernels::Device& device) {
  Analysis analysis =
      on_three_rollers(labelled({100, 10, 10}, {100, 100, 100}, [](Index) { return 1; }),
                       "material.steel = { label = 1, E = 210000, nu = 0.3 }\n"
                       "load.a.boundary.end = { face = 'x+', force = [1e9, 0, 0] }");
  const double exact = 1e9 * 10000 / (210000 * 1e6);
  fmt::print("A steel bar of 10 x 1 x 1 m under 1 GN (published: 0.88% and 0.15% off)\n");
  bool held = true;
  for (const auto& [method, tolerance] : {std::pair{fem::Method::relaxation, 1e-2},
                                          {fem::Method::relaxation, 1e-3},
                                          {fem::Method::multigrid, 1e-5}}) {
    const SolveResult result = solve_by(analysis, {{method}, tolerance, 10000}, device);
    const double off = std::abs(
        result.loads[0].displacements[analysis.problem.mesh().node_count() - 1][0] / exact - 1);
    fmt::print("  {:<10} to {:.0e}: stretch off by {:.4f}%, {} iterations, {:.2f} s\n",
               method == fem::Method::multigrid ? "multigrid" : "relaxation", tolerance, 100 * off,
               result.iterations, seconds_of(result));
    held &= result.converged && off < 2 * tolerance;
  }
  return held;
}

/// The cache changes the time, and must not change the answer.
bool compare_caching(const std::string& title, Analysis analysis, Index iterations,
                     kernels::Device& device) {
  fmt::print("{}: {} elements, {} configurations\n", title, analysis.problem.mesh().element_count(),
             census_of(analysis).counts.size());
  std::vector<double> errors;
  for (const bool cache : {true, false}) {
    const SolveResult result =
        solve_by(analysis, {{fem::Method::relaxation, cache}, 1e-5, iterations}, device);
    errors.push_back(result.loads[0].convergence.error);
    fmt::print("  {:<10} {:>7.2f} s, {} iterations, error {:.2e}{}\n",
               cache ? "cached" : "uncached", seconds_of(result), result.iterations, errors.back(),
               result.converged ? "" : " (not converged)");
  }
  const SolveResult result = solve_by(analysis, {}, device);
  fmt::print("  {:<10} {:>7.2f} s, {} iterations, error {:.2e}\n", "multigrid", seconds_of(result),
             result.iterations, result.loads[0].convergence.error);
  return std::abs(errors[0] - errors[1]) < 1e-5 + 0.01 * errors[0];
}

Analysis dual_phase_steel(double scale) {
  const auto count = [&](double full) { return static_cast<Index>(full * scale); };
  const Triple<Index> size{count(256), count(256), count(100)};
  const std::vector<float> field = random_field(size, 30 * scale, 3);
  // A tenth of a normal distribution lies above 1.28.
  return on_three_rollers(labelled(size, {411e-6 / scale, 411e-6 / scale, 407e-6 / scale},
                                   [&](Index i) { return field[i] > 1.28 ? 2 : 1; }),
                          "material.ferrite = { label = 1, E = 200000, nu = 0.27 }\n"
                          "material.martensite = { label = 2, E = 220000, nu = 0.27 }\n"
                          "load.a.boundary.top = { face = 'z+', force = [0, 0, -1] }");
}

Analysis many_materials(bool scattered) {
  std::string text = "load.a.boundary.top = { face = 'z+', displacement = { z = -1 } }\n";
  for (int m = 0; m < 256; ++m)
    text +=
        fmt::format("material.m{0} = {{ label = {0}, E = {1}, nu = 0.3 }}\n", m, 100000 + 400 * m);
  boost::random::mt19937 engine;
  return on_three_rollers(labelled({32, 32, 256}, {1, 1, 1},
                                   [&](Index i) { return scattered ? engine() % 256 : i / 1024; }),
                          text);
}

void count_tibia() {
  const Scenario scenario = scenario_named("tibia");
  const Analysis analysis = set_up(scenario.spec, scenario.inputs);
  const fem::Census census = census_of(analysis);
  Index commonest = 0;
  for (Index covered = 0; 10 * covered < 9 * analysis.problem.mesh().node_count(); ++commonest)
    covered += census.counts[commonest].first;
  fmt::print(
      "The tibia: {} elements, {} configurations, {} for 90% of the nodes (published: 5897 and "
      "41)\n",
      analysis.problem.mesh().element_count(), census.counts.size(), commonest);
}

}  // namespace

bool relaxation(kernels::Device& device, const RelaxationOptions& options) {
  bool held = steel_bar(device);
  if (!options.alsi.empty())
    held &= compare_caching("Al-Si", read_analysis(read_case(options.alsi)), options.iterations,
                            device);
  held &= compare_caching("Dual-phase steel", dual_phase_steel(options.scale), options.iterations,
                          device);
  held &=
      compare_caching("256 materials in layers", many_materials(false), options.iterations, device);
  held &=
      compare_caching("256 materials scattered", many_materials(true), options.iterations, device);
  count_tibia();
  return held;
}

}  // namespace voxfit::experiments
