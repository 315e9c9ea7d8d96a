// Bounds on the iterations of each method. A preconditioner that has lost its effect still gives
// right answers, so only a count shows it. Each bound is about a tenth above what the method takes,
// which leaves room for the rounding of other instruction sets.
#include <gmock/gmock.h>

#include <numbers>

#include "fem/solvers/batch/batch_solver.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

using fem::Method;

/// Clamped at z-, and pushed and sheared at z+.
Problem sheared_cube(Index side, const Labeller& label_at, fem::Elasticity materials) {
  const fem::Mesh mesh(make_solid({side, side, side}, {1, 1, 1}, label_at));
  return {mesh,
          std::move(materials),
          {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0.05, free, -0.1})}};
}

Problem solid_cube(Index side, double poisson = 0.3) {
  return sheared_cube(side, [](Index, Index, Index) { return 1; }, {lame(1000, poisson)});
}

/// The walls of a gyroid, which fill a third of the cube as trabecular bone might.
Problem porous_cube(Index side) {
  const auto label_at = [](Index i, Index j, Index k) {
    const double wave = 2 * std::numbers::pi / 19;
    const double x = wave * static_cast<double>(i);
    const double y = wave * static_cast<double>(j);
    const double z = wave * static_cast<double>(k);
    const double level =
        std::sin(x) * std::cos(y) + std::sin(y) * std::cos(z) + std::sin(z) * std::cos(x);
    return std::abs(level) < 0.5 ? 1 : 0;
  };
  return sheared_cube(side, label_at, {lame(10000, 0.3)});
}

/// Grains of 3 x 3 x 3 voxels in a matrix that is a thousand times softer.
Problem grainy_cube(Index side) {
  const auto label_at = [](Index x, Index y, Index z) {
    return x % 7 > 3 && y % 7 > 3 && z % 7 > 3 ? 2 : 1;
  };
  return sheared_cube(side, label_at, {lame(100, 0.35), lame(1e5, 0.25)});
}

/// A lattice of struts one voxel thick, which bend.
Problem strut_cube(Index side) {
  const auto label_at = [](Index x, Index y, Index z) {
    return std::ranges::count(std::array{x % 7, y % 7, z % 7}, 0) >= 2 ? 1 : 0;
  };
  return sheared_cube(side, label_at, {lame(10000, 0.3)});
}

Index iterations_of(kernels::Device& device, const Problem& problem,
                    const fem::SolverOptions& options = {}) {
  const fem::Convergence convergence =
      solve(device, problem.mesh, problem.materials, problem.boundaries, {}, options).convergence;
  EXPECT_TRUE(convergence.converged);
  return convergence.iterations;
}

/// Of the slowest in a batch whose Poisson ratios run from 0.1 to 0.4.
Index batch_iterations_of(kernels::Device& device, const Problem& problem) {
  std::vector<fem::Elasticity> candidates(4);
  for (Index i = 0; i < candidates.size(); ++i) {
    for (const fem::Hooke& material : problem.materials)
      candidates[i].push_back(lame(material.mu, 0.1 * static_cast<double>(i + 1)));
  }
  Index most = 0;
  fem::BatchSolver solver(device, problem.mesh, kernels::block_size);
  for (const fem::Convergence& own :
       solver.solve({problem.mesh, problem.boundaries}, candidates, {}, {})) {
    EXPECT_TRUE(own.converged);
    most = std::max(most, own.iterations);
  }
  return most;
}

TEST_P(OnDevice, MultigridTakesFewIterations) {
  EXPECT_LE(iterations_of(device(), solid_cube(16)), 7);
  EXPECT_LE(iterations_of(device(), porous_cube(24)), 11);
}

TEST(Iterations, OfMultigridAreFewOnLargerAndHarderModels) {
  const auto cpu = kernels::open_cpu();
  EXPECT_LE(iterations_of(*cpu, solid_cube(48)), 8);
  EXPECT_LE(iterations_of(*cpu, solid_cube(24, 0.49)), 21);
  EXPECT_LE(iterations_of(*cpu, porous_cube(64)), 12);
  EXPECT_LE(iterations_of(*cpu, grainy_cube(32)), 33);
  EXPECT_LE(iterations_of(*cpu, strut_cube(50)), 24);
}

/// A block with a pore, into which bent whiskers of one voxel reach.
TEST(Iterations, OfMultigridAreFewWithWhiskers) {
  const auto label_at = [](Index x, Index y, Index z) {
    const bool in_pore = x > 8 && x < 24 && y > 8 && y < 24 && z > 10 && z < 22;
    const bool whisker = y % 8 == 4 && ((x == 12 && z < 14) || (z == 13 && x >= 12 && x < 20));
    return !in_pore || whisker ? 1 : 0;
  };
  const auto cpu = kernels::open_cpu();
  EXPECT_LE(iterations_of(*cpu, sheared_cube(32, label_at, {lame(10000, 0.3)})), 17);
}

TEST(Iterations, TakeAHeavierCycleAfterALowEigenvalueAndHandItOn) {
  const auto cpu = kernels::open_cpu(1);
  const Problem easy = solid_cube(16);
  const fem::Loading loading(easy.mesh, easy.boundaries);
  fem::Solver first(*cpu, easy.mesh);
  fem::Solver second(*cpu, easy.mesh);
  const auto solve_with = [](fem::Solver& solver) {
    fem::DoubleVector u = solver.zero_vector();
    EXPECT_TRUE(solver.solve(u, tight).converged);
    return u.download();
  };
  first.prepare(loading, easy.materials);
  second.prepare(loading, easy.materials);
  solve_with(first);
  EXPECT_EQ(first.state().cycle, fem::CycleKind::light);

  // As a solve with hundreds of steps would leave it.
  first.adopt({.lowest_eigenvalue = 0.01,
               .current = 0,
               .damping_level = 0,
               .cycle = fem::CycleKind::light});
  solve_with(first);
  EXPECT_EQ(first.state().cycle, fem::CycleKind::heavy);
  EXPECT_GT(first.state().lowest_eigenvalue, 0.1);
  second.adopt(first.state());
  EXPECT_EQ(relative_difference(solve_with(first), solve_with(second)), 0);
  EXPECT_EQ(second.state().cycle, fem::CycleKind::heavy);
}

TEST(Iterations, OfAGpuTakeFewLaunches) {
  const Problem problem = porous_cube(64);
  std::size_t launches = 0;
  const auto device = open_checking({.launches = &launches});
  fem::Stiffness stiffness(*device, problem.mesh);
  fem::Multigrid multigrid(stiffness);
  stiffness.update({problem.materials},
                   fem::Loading(problem.mesh, problem.boundaries).held().entries);
  multigrid.update();
  const auto forces = kernels::zero_nodes<float>(*device, problem.mesh.node_count());
  launches = 0;
  multigrid.apply({&forces});
  EXPECT_LE(launches, 170);
}

TEST(Iterations, OfABatchAreFew) {
  const auto cpu = kernels::open_cpu();
  EXPECT_LE(batch_iterations_of(*cpu, solid_cube(16)), 11);
  EXPECT_LE(batch_iterations_of(*cpu, porous_cube(24)), 17);
  EXPECT_LE(batch_iterations_of(*cpu, grainy_cube(14)), 82);
  EXPECT_LE(batch_iterations_of(*cpu, strut_cube(22)), 35);
}

TEST(Iterations, OnTheInterfaceOfSubstructuresAreFew) {
  const auto cpu = kernels::open_cpu();
  const fem::SolverOptions options{.method = Method::substructure, .subdomains = 12};
  EXPECT_LE(iterations_of(*cpu, solid_cube(12), options), 9);
  EXPECT_LE(iterations_of(*cpu, porous_cube(18), options), 17);
  EXPECT_LE(iterations_of(*cpu, grainy_cube(14), options), 11);
  EXPECT_LE(iterations_of(*cpu, strut_cube(22), options), 33);
}

TEST(Iterations, ADirectSolveTakesOne) {
  const auto cpu = kernels::open_cpu();
  for (const Problem& problem :
       {solid_cube(8, 0.499), porous_cube(16), grainy_cube(11), strut_cube(22)})
    EXPECT_EQ(iterations_of(*cpu, problem, {.method = Method::direct}), 1);
}

}  // namespace
}  // namespace voxfit::test
