// The methods of solving beside each other, on the problems that tell them apart.
#include <fmt/format.h>

#include "experiments/experiments.hpp"
#include "experiments/models.hpp"
#include "fem/stepping/newmark.hpp"
#include "src/base/checksum.hpp"
#include "src/base/progress.hpp"

namespace voxfit::experiments {
namespace {

constexpr Index timed_steps = 3;

struct TestCase {
  const char* name;
  const char* analysis;
  double contrast = 1;  ///< between two materials, scattered in grains of 2^3 voxels
  double poisson = 0.3;
};

/// Prints a row, and returns the force, or NaN where the method has failed.
double time_method(kernels::Device& device, const fem::Mesh& mesh, const fem::Loading& loading,
                   const fem::Elasticity& materials, fem::Method method) {
  const fem::Accuracy accuracy{.max_iterations = 2000};
  Stopwatch watch;
  fem::Solver solver(device, mesh, {.method = method});
  solver.prepare(loading, materials);
  fem::DoubleVector u = solver.zero_vector();
  const fem::Convergence first = solver.solve(u, accuracy);
  const double whole = watch.lap();
  u.clear();
  solver.solve(u, accuracy);
  const double further = watch.lap();
  const double force = loading.reactions(mesh, materials, u.download())[1][2];
  const std::size_t bytes = solver.substructures() ? solver.substructures()->bytes() : 0;

  // A wave in the softer material crosses ten voxels in a step.
  const fem::Dynamics dynamics{{1, 1}, 10 * mesh.spacing[0] / std::sqrt(materials[0].modulus())};
  fem::Newmark history(device, solver, mesh, loading, materials, dynamics, 0);
  watch.lap();
  for (Index step = 1; step <= (first.converged ? timed_steps : 0); ++step)
    history.advance(1, accuracy);
  fmt::print("  {:<14}{:>11}{:>10.2f}{:>10.3f}{:>10.3f}{:>10}{}\n",
             std::array{"multigrid", "", "direct", "substructure"}[static_cast<Index>(method)],
             first.iterations, whole, further, watch.lap() / timed_steps, bytes >> 20,
             first.converged ? "" : "  not converged");
  std::fflush(stdout);
  return first.converged ? force : std::nan("");
}

}  // namespace

bool compare_methods(kernels::Device& device, Index edge) {
  bool agree = true;
  for (const auto& [name, kind, contrast, poisson] :
       {TestCase{"bone", "bone"}, TestCase{"solid", "cube"},
        TestCase{"solid, nu = 0.499", "cube", 1, 0.499},
        TestCase{"solid, contrast 1e6", "cube", 1e6},
        TestCase{"solid, both", "cube", 1e6, 0.499}}) {
    const Scenario scenario = scenario_named(
        fmt::format("{}:{}", kind, kind == std::string("bone") ? edge * 3 / 2 : edge));
    const Analysis analysis = set_up(scenario.spec, scenario.inputs);
    fem::Mesh mesh = analysis.problem.mesh();
    const fem::Loading& loading = analysis.problem.experiments[0].loading;
    mesh.material_count = 2;
    for (Index e = 0; e < mesh.element_count(); ++e) {
      const auto [x, y, z] = mesh.cells[e];
      mesh.materials[e] = checksum(fem::cell_at(x / 2, y / 2, z / 2)) % 7 == 0 ? 1 : 0;
    }
    const fem::Hooke soft{2 * poisson / (1 - 2 * poisson), 1};
    const fem::Elasticity materials{soft, {contrast * soft.lambda, contrast}};
    fmt::print("{}: {} elements\n  {:<14}{:>11}{:>10}{:>10}{:>10}{:>10}\n", name,
               mesh.element_count(), "method", "iterations", "first, s", "further", "a step",
               "MiB");
    const double exact = time_method(device, mesh, loading, materials, fem::Method::direct);
    agree &= std::isfinite(exact);
    for (const fem::Method method : {fem::Method::substructure, fem::Method::multigrid})
      agree &=
          !(std::abs(time_method(device, mesh, loading, materials, method) / exact - 1) > 1e-3);
  }
  return agree;
}

}  // namespace voxfit::experiments
