#include <gmock/gmock.h>

#include "tests/support/assembled.hpp"
#include "tests/support/fake_clock.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

using fem::Method;

TEST_P(OnDevice, AFactorSolvesManyRightSidesInAnyOrderAndWidth) {
  const fem::Mesh mesh(random_solid({6, 5, 6}, {1, 0.7, 1.2}, 0.8, 3));
  const fem::Coefficients coefficients{{lame(100, 0.3), lame(3, 0.45), lame(900, 0)}, {2, 2, 2}};
  const fem::Groups pattern = couple(mesh);
  const fem::BlockMatrix matrix = fem::assemble(mesh, pattern, coefficients);
  Eigen::SparseMatrix<double> expected = assemble(mesh, coefficients.materials);
  expected.diagonal() += as_vector(lump(mesh, coefficients.inertia), mesh.node_count());

  for (const auto& [ordering, width, sides] :
       {std::tuple(fem::Ordering::minimum_degree, 0, 1),
        std::tuple(fem::Ordering::nested_dissection, 1, 2),
        std::tuple(fem::Ordering::nested_dissection, 7, 50)}) {
    fem::Cholesky factor(device(), find_supernodes(pattern, ordering), width);
    factor.factor(matrix);
    const Eigen::MatrixXd u = Eigen::MatrixXd::Random(expected.rows(), sides);
    EXPECT_LT((factor.solve(expected * u) - u).norm(), 1e-11 * u.norm()) << width;
  }
}

TEST(Cholesky, DissectionPaysOnACubeAndStoresOnlyNonZeroBlocks) {
  const fem::Groups pattern = couple(fem::Mesh(make_solid({20, 20, 20}, {1, 1, 1})));
  const auto operations = [&](fem::Ordering ordering) {
    return find_supernodes(pattern, ordering).operations();
  };
  EXPECT_LT(operations(fem::Ordering::nested_dissection),
            0.7 * operations(fem::Ordering::minimum_degree));
  EXPECT_EQ(operations(fem::Ordering::cheapest), operations(fem::Ordering::nested_dissection));
  // The band of the natural order is a plane of nodes wide.
  const std::size_t band = sizeof(double) * 9 * pattern.size() * 21 * 21;
  EXPECT_LT(fem::Cholesky(*kernels::open_cpu(), find_supernodes(pattern, fem::Ordering::cheapest))
                .bytes(),
            band / 2);
}

TEST_P(OnDevice, EveryMethodAgreesWithAnAssembledSolveOnHardModels) {
  // The checking back end would take minutes over multigrid's thousands of iterations.
  const bool slow = GetParam() == "checking";
  const char* asked = std::getenv("VOXFIT_HARD_MODELS");
  const unsigned count = asked != nullptr ? std::stoul(asked) : 12;
  for (unsigned seed = 0; seed < (slow ? 2 : count); ++seed) {
    const auto [mesh, materials, boundaries] = hard_problem(seed);
    const AssembledSolution expected = solve_assembled(mesh, materials, boundaries);
    for (const Method method : {Method::direct, Method::substructure, Method::multigrid}) {
      if (slow && method == Method::multigrid && seed == 0) continue;
      SCOPED_TRACE(testing::Message()
                   << "seed " << seed << ", method " << static_cast<int>(method));
      const Solved solved = solve(device(), mesh, materials, boundaries, tight,
                                  {.method = method, .subdomains = 2 + seed});
      EXPECT_TRUE(solved.convergence.converged);
      EXPECT_LT(relative_difference(solved.u, expected.displacements), 1e-6);
      EXPECT_LT(relative_difference(solved.reactions[0], expected.reactions[0]), 1e-5);
    }
  }
}

TEST_P(OnDevice, EliminationSolvesWithFreeMotionsAndHinges) {
  const auto [mesh, materials, boundaries] = hinged_problem();
  // Three for the block, one for the hinge and three for the voxel on a corner.
  ASSERT_EQ(fem::Loading(mesh, boundaries).free_motions().count(), 7);
  const Solved expected =
      solve(*kernels::open_cpu(), mesh, materials, boundaries, {.tolerance = 1e-9});
  for (const Method method : {Method::direct, Method::substructure}) {
    const Solved solved =
        solve(device(), mesh, materials, boundaries, tight, {.method = method, .subdomains = 6});
    EXPECT_TRUE(solved.convergence.converged);
    EXPECT_LT(relative_difference(solved.u, expected.u), 1e-6);
    // The hinged voxel has to shrink with its edge, and adds a little.
    EXPECT_NEAR(solved.reactions[1][2], -500 * 0.01 * 16, 0.3);
  }
}

TEST(Elimination, SolvesAModelWithNoSupportAndOneWithNothingFree) {
  const auto cpu = kernels::open_cpu();
  const fem::Mesh mesh(make_solid({4, 4, 1}, {1, 1, 1}));
  for (const Method method : {Method::direct, Method::substructure}) {
    const Solved pulled = solve(*cpu, mesh, {lame(100, 0)},
                                {face(mesh, "x-", {}, {-4, 0, 0}), face(mesh, "x+", {}, {4, 0, 0})},
                                tight, {.method = method, .subdomains = 100});
    EXPECT_NEAR(pulled.u[4][0] - pulled.u[0][0], 0.04, 1e-8);
    const Solved held = solve(*cpu, mesh, {lame(100, 0)},
                              {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0, 0, 0.01})}, tight,
                              {.method = method});
    EXPECT_TRUE(held.convergence.converged);
    EXPECT_NEAR(held.reactions[1][2], 16, 1e-9);
    EXPECT_TRUE(
        solve(*cpu, mesh, {lame(100, 0)}, {face(mesh, "z-", {0, 0, 0})}, tight, {.method = method})
            .convergence.converged);
  }
}

TEST(Elimination, SaysSoWhereRoundingDefeatsIt) {
  const fem::Mesh mesh(
      make_solid({4, 4, 8}, {1, 1, 1}, [](Index, Index, Index z) { return z < 4 ? 1 : 2; }));
  for (const Method method : {Method::direct, Method::substructure}) {
    const Solved solved = solve(*kernels::open_cpu(), mesh, {lame(1e-12, 0.3), lame(1e15, 0.3)},
                                {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {0, 0, 1})}, {},
                                {.method = method});
    EXPECT_FALSE(solved.convergence.converged);
    EXPECT_TRUE(as_vector(solved.u, mesh.node_count()).allFinite());
  }
}

TEST(Elimination, GivesTheSameBitsOnAnyNumberOfThreads) {
  const fem::Mesh mesh(random_solid({12, 12, 12}, {1, 1, 1}, 0.8, 1));
  const std::vector materials{lame(1, 0.3), lame(10, 0.2), lame(100, 0.4)};
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {0, 1, 1})};
  for (const Method method : {Method::direct, Method::substructure}) {
    const auto on = [&](int threads) {
      return solve(*kernels::open_cpu(threads), mesh, materials, boundaries, {},
                   {.method = method, .subdomains = 5})
          .u;
    };
    EXPECT_EQ(relative_difference(on(1), on(3)), 0);
  }
}

TEST(Elimination, RefusesFactorsThatDoNotFitBeforeItTakesTheirMemory) {
  const fem::Mesh mesh(make_solid({16, 16, 16}, {1, 1, 1}));
  EXPECT_THAT(
      [&] {
        fem::Solver(*kernels::open_cpu(), mesh, {.method = Method::direct}, {.memory = 20 << 20});
      },
      testing::ThrowsMessage<fem::FactorsTooLarge>(
          testing::ContainsRegex("need [3-7][0-9] MiB .* has 20 MiB")));
}

TEST(Substructures, IterationsGrowByLessThanHalfFrom8To64Subdomains) {
  const fem::Mesh mesh(make_solid({16, 16, 16}, {1, 1, 1}));
  const auto iterations = [&](Index subdomains) {
    return solve(*kernels::open_cpu(), mesh, {lame(1, 0.3)},
                 {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, 1})}, {},
                 {.method = Method::substructure, .subdomains = subdomains})
        .convergence.iterations;
  };
  const Index few = iterations(8);
  EXPECT_LT(few, 25);
  EXPECT_LT(2 * iterations(64), 3 * few);
}

TEST(Substructures, CondenseOnlyWhatHasChanged) {
  const fem::Mesh mesh(
      make_solid({4, 4, 16}, {1, 1, 1}, [](Index, Index, Index z) { return z < 3 ? 2 : 1; }));
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, 1})};
  const fem::Loading loading(mesh, boundaries);
  const auto cpu = kernels::open_cpu();
  fem::Solver solver(*cpu, mesh, {.method = Method::substructure, .subdomains = 4});
  fem::DoubleVector u = solver.zero_vector();
  for (const double modulus : {1, 30, 1000}) {
    const std::vector materials{lame(100, 0.3), lame(modulus, 0.2)};
    solver.prepare(loading, materials);
    EXPECT_TRUE(solver.solve(u, tight).converged);
    EXPECT_LT(relative_difference(u.download(),
                                  solve_assembled(mesh, materials, boundaries).displacements),
              1e-6);
  }
  EXPECT_EQ(solver.substructures()->condensations(), 4 + 1 + 1);
}

TEST(Substructures, AreDealtToUnlikeDevicesByTheirSpeed) {
  const auto cpu = kernels::open_cpu(1);
  std::size_t launches = 0;
  const auto gpu = open_checking({.launches = &launches});
  const fem::DeviceAssignment assignment({cpu.get(), gpu.get()}, {3, 1},
                                         std::vector<Index>(8, 100));
  std::vector<int> on_gpu(8);
  assignment.run([&](Index item) { on_gpu[item] = assignment.device_of(item).is_gpu() ? 1 : 0; });
  EXPECT_EQ(std::ranges::count(on_gpu, 1), 2);

  const auto [mesh, materials, boundaries] = hard_problem(1);
  const Solved solved = solve(*cpu, mesh, {mesh, boundaries}, materials, tight,
                              {.method = Method::substructure, .subdomains = 8},
                              {.helpers = {gpu.get()}, .speeds = {3, 1}});
  EXPECT_GT(launches, 0);
  EXPECT_LT(
      relative_difference(solved.u, solve_assembled(mesh, materials, boundaries).displacements),
      1e-6);
}

TEST(Substructures, ASpeedIsTheTrialsOfAllThreadsOverTheirTime) {
  const auto one = kernels::open_cpu(1);
  const auto two = kernels::open_cpu(2);
  const fem::TimeSource four_seconds_later = [] {
    FakeClock::advance(std::chrono::seconds(4));
    return FakeClock::now();
  };
  EXPECT_THAT(fem::measure_speeds({one.get(), two.get()}, four_seconds_later),
              testing::ElementsAre(0.25, 0.5));
}

TEST(Submeshes, HaveEquallyManyElementsWhereverTheSolidLies) {
  // Nine tenths of the box are empty.
  const fem::Solid solid = make_solid({20, 20, 200}, {1, 1, 1}, [](Index x, Index y, Index z) {
    return z < 20 || (x == 0 && y == 0) ? 1 : 0;
  });
  const fem::Groups groups = fem::bisect(solid, 5);
  ASSERT_EQ(groups.size(), 5);
  for (Index p = 0; p < 5; ++p)
    EXPECT_NEAR(groups[p].size(), solid.element_count() / 5.0, 0.12 * solid.element_count() / 5);
  EXPECT_EQ(fem::bisect(make_solid({1, 1, 3}, {1, 1, 1}), 8).size(), 3);
}

TEST(Submeshes, OfShortRunsHaveFewerElementsWhereThoseWeigh) {
  // A row weighs 8 + 4 in the lower half, and 4 * (1 + 4) in the upper.
  const fem::Solid solid = make_solid({8, 4, 200}, {1, 1, 1}, [](Index x, Index, Index z) {
    return z < 100 || x % 2 == 0 ? 1 : 0;
  });
  const fem::Groups groups = fem::bisect(solid, 2, {}, 4);
  EXPECT_EQ(solid.cells[groups[1].front()], fem::cell_at(0, 0, 120));
}

}  // namespace
}  // namespace voxfit::test
