#include "fem/solvers/solver.hpp"

#include <gmock/gmock.h>

#include <Eigen/Eigenvalues>

#include "fem/mechanics/stress.hpp"
#include "fem/mesh/location.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

using fem::Boundary;
using fem::Field;
using fem::Mesh;

TEST_P(OnDevice, PassesThePatchTest) {
  const Mesh mesh(make_solid({6, 5, 7}, {0.4, 0.9, 0.25}));
  const Eigen::Matrix3d gradient{{3e-3, -1e-3, 2e-3}, {4e-3, -2e-3, 0}, {1e-3, 5e-3, 1e-3}};
  const Field exact = field_of(mesh, [&](const auto& x) { return gradient * x; });
  std::vector<Boundary> skin;
  for (fem::Id n = 0; n < mesh.node_count(); ++n) {
    if (mesh.nodes[n][0] % 6 != 0 && mesh.nodes[n][1] % 5 != 0 && mesh.nodes[n][2] % 7 != 0)
      continue;
    skin.push_back({"", {{mesh.nodes[n]}, {1}}, {exact[n][0], exact[n][1], exact[n][2]}, {}});
  }
  const fem::Hooke material = lame(2600, 0.3);  // lambda = 1500, mu = 1000
  const Solved solved = solve(device(), mesh, {material}, skin, {.tolerance = 1e-10});
  EXPECT_LT(relative_difference(solved.u, exact), 1e-10);

  const fem::ElementState state = element_state(mesh, solved.u, material, 100);
  EXPECT_THAT(state.strain, testing::Pointwise(testing::DoubleNear(1e-10),
                                               {3e-3, -2e-3, 1e-3, 1.5e-3, 2.5e-3, 1.5e-3}));
  EXPECT_THAT(state.stress,
              testing::Pointwise(testing::DoubleNear(1e-6), {9.0, -1.0, 5.0, 3.0, 5.0, 3.0}));
  EXPECT_NEAR(state.von_mises, std::sqrt((100 + 36 + 16) / 2.0 + 3 * (9 + 25 + 9)), 1e-6);
  EXPECT_NEAR(state.energy_density, (27 + 2 + 5) / 2e3 + (4.5 + 12.5 + 4.5) / 1e3, 1e-9);
}

TEST_P(OnDevice, ABarStretchesByHookesLaw) {
  // Steel of 10 x 1 x 1 m under 1 GN, on rollers.
  const Mesh mesh(make_solid({25, 4, 5}, {400, 250, 200}));
  const Solved solved =
      solve(device(), mesh, {lame(210000, 0.3)},
            {face(mesh, "x-", {0, free, free}), face(mesh, "y-", {free, 0, free}),
             face(mesh, "z-", {free, free, 0}), face(mesh, "x+", {}, {1e9, 0, 0})},
            {.tolerance = 1e-9});
  const Eigen::Vector3d strain = Eigen::Vector3d(1, -0.3, -0.3) * 1000 / 210000;
  EXPECT_LT(relative_difference(
                solved.u, field_of(mesh, [&](const auto& x) { return strain.cwiseProduct(x); })),
            1e-8);
  EXPECT_NEAR(solved.reactions[0][0], -1e9, 100);
}

TEST_P(OnDevice, ACantileverBendsAsTimoshenkosBeam) {
  const Mesh mesh(make_solid({120, 2, 8}, {0.125, 0.5, 0.125}));
  const double modulus = 1000;
  const Solved solved = solve(device(), mesh, {lame(modulus, 0)},
                              {face(mesh, "x-", {0, 0, 0}), face(mesh, "x+", {}, {0, 0, -1})});
  const double expected = std::pow(15, 3) / (3 * modulus / 12) + 15 / (5.0 / 6 * modulus / 2);
  // Trilinear elements lock in shear by (h / H)^2 / 2, which is 0.8% here.
  const double tip = -interpolate(mesh, solved.u, locate(mesh, {15, 0.5, 0.5}).value())[2];
  EXPECT_NEAR(tip * (1 + 1.0 / 128), expected, 1e-3 * expected);
}

TEST_P(OnDevice, FrictionlessPlatensLeaveThreeMotionsFreeAndStillSolve) {
  const Mesh mesh(make_solid({9, 7, 10}, {1, 1, 0.5}));
  const std::vector platens{face(mesh, "z-", {free, free, 0}),
                            face(mesh, "z+", {free, free, -0.05})};
  EXPECT_EQ(fem::Loading(mesh, platens).free_motions().count(), 3);
  const Solved solved = solve(device(), mesh, {lame(500, 0.25)}, platens);
  const auto exact = [](const Eigen::Vector3d& x) {
    return Eigen::Vector3d(0.0025 * (x.x() - 4.5), 0.0025 * (x.y() - 3.5), -0.01 * x.z());
  };
  EXPECT_LT(relative_difference(solved.u, field_of(mesh, exact)), 1e-5);
  EXPECT_NEAR(solved.reactions[1][2], -500 * 0.01 * 63, 3e-3);
}

TEST_P(OnDevice, BalancedForcesNeedNoSupport) {
  const Mesh mesh(make_solid({6, 6, 12}, {1, 1, 1}));
  const Solved solved =
      solve(device(), mesh, {lame(100, 0.2)},
            {face(mesh, "z-", {}, {0, 0, -36}), face(mesh, "z+", {}, {0, 0, 36})});
  const auto exact = [](const Eigen::Vector3d& x) {
    return Eigen::Vector3d(-0.002 * (x.x() - 3), -0.002 * (x.y() - 3), 0.01 * (x.z() - 6));
  };
  EXPECT_LT(relative_difference(solved.u, field_of(mesh, exact)), 1e-5);
}

TEST_P(OnDevice, RandomModelsAgreeWithAnAssembledSolve) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    std::mt19937 random(seed);
    const auto uniform = [&](double low, double high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    const double unit = std::pow(10, uniform(-4, 1));
    const Mesh mesh(random_solid({3 + random() % 10, 3 + random() % 9, 4 + random() % 10},
                                 {unit, unit * uniform(0.5, 2), unit * uniform(0.5, 2)},
                                 uniform(0.4, 0.9), seed));
    const std::vector materials{lame(uniform(1e3, 2e4), uniform(0, 0.45)),
                                lame(uniform(10, 500), 0.3), lame(1e5, uniform(-0.3, 0.4))};
    const std::vector boundaries{face(mesh, "z-", {0, 0, 0}),
                                 seed % 2 == 0 ? face(mesh, "z+", {free, 0.02 * unit, -0.1 * unit})
                                               : face(mesh, "z+", {}, {1, -2, -5})};
    const Solved solved = solve(device(), mesh, materials, boundaries);
    const AssembledSolution expected = solve_assembled(mesh, materials, boundaries);
    EXPECT_TRUE(solved.convergence.converged) << seed;
    EXPECT_LT(relative_difference(solved.u, expected.displacements), 1e-4) << seed;
    const Eigen::Vector3d reaction(expected.reactions[0].data());
    EXPECT_LT((Eigen::Vector3d(solved.reactions[0].data()) - reaction).norm(),
              1e-4 * reaction.norm())
        << seed;
  }
}

TEST_P(OnDevice, ATightToleranceIsMetAtHighContrast) {
  const Mesh mesh(make_solid({8, 8, 20}, {1, 1, 1},
                             [](Index, Index, Index z) { return z == 9 || z == 10 ? 2 : 1; }));
  const std::vector materials{lame(108000, 0.34), lame(5, 0.4)};
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, -3})};
  const Solved solved = solve(device(), mesh, materials, boundaries, {.tolerance = 1e-8});
  EXPECT_TRUE(solved.convergence.converged);
  EXPECT_LT(
      relative_difference(solved.u, solve_assembled(mesh, materials, boundaries).displacements),
      1e-7);
}

TEST_P(OnDevice, OneVoxelAndOneWithEveryNodeHeldAreSolved) {
  const Mesh mesh(make_solid({1, 1, 1}, {2, 3, 4}));
  const Solved pushed = solve(device(), mesh, {lame(100, 0)},
                              {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {0, 0, 6})});
  EXPECT_NEAR(pushed.u[7][2], 0.04, 1e-6);
  const Solved held = solve(device(), mesh, {lame(100, 0)},
                            {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0, 0, 0.04})});
  EXPECT_TRUE(held.convergence.converged);
  EXPECT_NEAR(held.reactions[1][2], 6, 1e-12);
}

TEST_P(OnDevice, ReactionsAreRightBeneathALargeRigidMotion) {
  const Mesh mesh(make_solid({10, 9, 12}, {1, 1, 1}));
  const auto reaction_after = [&](double squeeze) {
    const Solved solved =
        solve(device(), mesh, {lame(100, 0)},
              {face(mesh, "z-", {5, 0, 5}), face(mesh, "z+", {5, 0, 5 - squeeze})});
    EXPECT_TRUE(solved.convergence.converged);
    return solved.reactions[0][2];
  };
  EXPECT_NEAR(reaction_after(1.2e-3), 0.9, 1e-4);
  EXPECT_NEAR(reaction_after(0), 0, 1e-6);
}

/// A clamped column, and a voxel that hangs on one of its edges.
Mesh hinged_mesh() {
  return Mesh(make_solid({3, 2, 4}, {1, 1, 1}, [](Index x, Index y, Index z) {
    return (x < 2 && z < 3) || (x == 2 && y == 0 && z == 3) ? 1 : 0;
  }));
}

TEST_P(OnDevice, AHingedPartSwingsFreelyAndTheRestIsSolved) {
  const Mesh mesh = hinged_mesh();
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "x-", {}, {1, 0, 0})};
  const Solved solved = solve(device(), mesh, {lame(100, 0.3)}, boundaries);
  EXPECT_TRUE(solved.convergence.converged);

  // Holding one far corner in x stops the swing, and takes no force.
  std::vector pinned = boundaries;
  const auto corner = static_cast<fem::Id>(mesh.node_count() - 1);
  pinned.push_back({"pin", {{mesh.nodes[corner]}, {1}}, {solved.u[corner][0], free, free}, {}});
  EXPECT_LT(
      relative_difference(solved.u, solve_assembled(mesh, {lame(100, 0.3)}, pinned).displacements),
      1e-4);
}

TEST_P(OnDevice, RelaxationAgreesWithAnAssembledSolveWithAndWithoutItsCache) {
  const Mesh mesh(make_solid({9, 7, 8}, {1, 1.2, 0.8}, [](Index x, Index y, Index z) {
    return x > 6 && y > 4 && z > 2 ? 0 : x + y > z + 3 ? 2 : 1;
  }));
  const std::vector materials{lame(70000, 0.34), lame(107000, 0.27)};
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0.01, free, -0.05})};
  const Field expected = solve_assembled(mesh, materials, boundaries).displacements;
  for (const bool cache : {true, false}) {
    const Solved solved =
        solve(device(), mesh, materials, boundaries, {}, {fem::Method::relaxation, cache});
    EXPECT_TRUE(solved.convergence.converged);
    EXPECT_LT(relative_difference(solved.u, expected), 1e-5);
  }
}

TEST(Relaxation, MoreConfigurationsThanTheIndexHoldsAreSolved) {
  std::mt19937 random(1);
  const Mesh mesh(make_solid({130, 130, 4}, {1, 1, 1}, [&](Index, Index, Index) {
    return 1 + static_cast<int>(random() % 50);
  }));
  fem::Elasticity materials(50);
  for (Index m = 0; m < 50; ++m) materials[m] = lame(1000 + 40 * static_cast<double>(m), 0.3);
  const fem::VoxelBox box(mesh);
  ASSERT_GT(take_census(box, std::vector<std::uint8_t>(box.node_count())).counts.size(), 65536);
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0, 0, -0.1})};
  const auto cpu = kernels::open_cpu();
  const Solved relaxed = solve(*cpu, mesh, materials, boundaries, {}, {fem::Method::relaxation});
  EXPECT_LT(relative_difference(relaxed.u,
                                solve(*cpu, mesh, materials, boundaries, {.tolerance = 1e-9}).u),
            1e-5);
}

TEST(Relaxation, StoppedEarlyItStatesItsTrueError) {
  const Mesh beam(make_solid({40, 3, 3}, {1, 1, 1}));
  const std::vector boundaries{face(beam, "x-", {0, 0, 0}), face(beam, "x+", {}, {0, 0, -1})};
  const Solved solved = solve(*kernels::open_cpu(), beam, {lame(100, 0.3)}, boundaries,
                              {.max_iterations = 20}, {fem::Method::relaxation});
  EXPECT_FALSE(solved.convergence.converged);
  const double error = relative_difference(
      solved.u, solve_assembled(beam, {lame(100, 0.3)}, boundaries).displacements);
  EXPECT_NEAR(solved.convergence.error, error, 0.1 * error);
}

TEST_P(OnDevice, AKeptHierarchySolvesNearbyMaterialsAsWell) {
  const Mesh mesh(random_solid({12, 11, 13}, {1, 1, 1}, 0.8, 9));
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, -5})};
  const fem::Loading loading(mesh, boundaries);
  const std::vector nearby{lame(1100, 0.3), lame(1900, 0.21), lame(3000, 0.4)};
  fem::Solver solver(device(), mesh);
  solver.prepare(loading, {lame(1, 0.3), lame(2, 0.2), lame(3, 0.4)});
  solver.prepare(loading, nearby);
  fem::DoubleVector u = solver.zero_vector();
  EXPECT_LE(solver.solve(u, {}).iterations,
            solve(device(), mesh, nearby, boundaries).convergence.iterations + 1);
  EXPECT_LT(
      relative_difference(u.download(), solve_assembled(mesh, nearby, boundaries).displacements),
      1e-4);
}

TEST(FreeMotions, AreTheNullSpaceOfTheAssembledMatrix) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    const Mesh mesh(make_solid({4, 3, 3}, {1, 2, 1.5},
                               [&](Index, Index, Index) { return random() % 10 < 3 ? 1 : 0; }));
    const fem::Loading loading(
        mesh, {face(mesh, "z-", {free, seed % 2 == 0 ? free : std::optional(0.0), 0})});
    Eigen::MatrixXd stiffness = assemble(mesh, {lame(1, 0.3)});
    for (const fem::Id entry : loading.held().entries)
      stiffness.diagonal()(entry / 4 * 3 + entry % 4) += 1;
    const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen(stiffness, Eigen::EigenvaluesOnly);
    const Index count = loading.free_motions().count();
    ASSERT_EQ(count, (eigen.eigenvalues().array() < 1e-10).count()) << seed;
    Eigen::MatrixXd motions(stiffness.rows(), count);
    for (Index n = 0; n < mesh.node_count(); ++n)
      motions.middleRows<3>(3 * n) = loading.free_motions().at(mesh, n);
    EXPECT_LT((stiffness * motions).norm(), 1e-9);
    EXPECT_TRUE((motions.transpose() * motions).isIdentity(1e-9));
  }
}

TEST(Loading, ItsNormIsThatOfTheAssembledResidual) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    const Problem problem = hard_problem(seed);
    const Index count = problem.mesh.node_count();
    const fem::Loading loading(problem.mesh, problem.boundaries);
    Field u(count);
    Field forces(count);
    loading.held().write_to(u);
    loading.forces().write_to(forces);
    Field residual = as_field(as_vector(forces, count) -
                              assemble(problem.mesh, problem.materials) * as_vector(u, count));
    for (const fem::Id entry : loading.held().entries) fem::at_entry(residual, entry) = 0;
    EXPECT_NEAR(loading.norm(problem.mesh, problem.materials) / as_vector(residual, count).norm(),
                1, 1e-12)
        << seed;
  }
}

TEST_P(OnDevice, TheFirstGuessFollowsTheSupportsAtAnyScale) {
  const Mesh mesh(make_solid({16, 12, 40}, {1, 1, 1}));
  for (const double strain : {1e-40, 0.01}) {
    const fem::Loading loading(
        mesh, {face(mesh, "x-", {0, free, free}), face(mesh, "y-", {free, 0, free}),
               face(mesh, "z-", {free, free, 0}), face(mesh, "z+", {free, free, 40 * strain})});
    fem::Solver solver(device(), mesh);
    solver.prepare(loading, {lame(1000, 0.3)});
    fem::DoubleVector u = solver.zero_vector();
    solver.follow_supports(loading.held().values, u);
    const Eigen::Vector3d strains = strain * Eigen::Vector3d(-0.3, -0.3, 1);
    EXPECT_LT(
        relative_difference(u.download(),
                            field_of(mesh, [&](const auto& x) { return strains.cwiseProduct(x); })),
        0.05);
  }
}

TEST(Loading, RefusesForcesThatDriveAFreeMotion) {
  const Mesh block(make_solid({3, 3, 3}, {1, 1, 1}));
  EXPECT_THROW(fem::Loading(block, {face(block, "z-", {free, free, 0}),
                                    face(block, "z+", {}, {0.01, 0, -5})}),
               fem::ModelError);
  const Mesh hinged = hinged_mesh();
  EXPECT_THROW(
      fem::Loading(hinged, {face(hinged, "z-", {0, 0, 0}), face(hinged, "z+", {}, {0, 0, -1})}),
      fem::ModelError);
}

TEST(Loading, BoundariesShareANodeOnlyWhereTheyAgree) {
  const Mesh mesh(make_solid({3, 3, 3}, {1, 1, 1}));
  EXPECT_THROW(
      fem::Loading(mesh, {face(mesh, "z-", {0, 0, 0}), face(mesh, "x+", {0.1, free, free})}),
      fem::ModelError);
  const Solved solved = solve(
      *kernels::open_cpu(), mesh, {lame(10, 0.3)},
      {face(mesh, "z-", {0, 0, 0}), face(mesh, "x+", {0, 0, 0}), face(mesh, "z+", {}, {0, 0, -9})});
  EXPECT_NEAR(solved.reactions[0][2] + solved.reactions[1][2], 9, 1e-4);
}

TEST(Solver, SaysWhenItHasNotConverged) {
  const Mesh mesh(random_solid({14, 14, 14}, {1, 1, 1}, 0.5, 1));
  const Solved solved =
      solve(*kernels::open_cpu(), mesh, {lame(1, 0.3), lame(100, 0.3), lame(1e4, 0.3)},
            {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0, 0, 1})}, {.max_iterations = 2});
  EXPECT_FALSE(solved.convergence.converged);
  EXPECT_EQ(solved.convergence.iterations, 2);
}

TEST(Solver, RepeatsExactlyWhateverTheThreadsOrTheOrderOfBlocks) {
  const auto run = [](kernels::Device& device, Index side) {
    const Mesh mesh(random_solid({side, side, side}, {1, 1, 1}, 0.7, 1));
    return as_vector(solve(device, mesh, {lame(1, 0.3), lame(2, 0.2), lame(3, 0.4)},
                           {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {0, 0, 1})})
                         .u,
                     mesh.node_count());
  };
  const Eigen::VectorXd alone = run(*kernels::open_cpu(1), 36);
  EXPECT_TRUE(run(*kernels::open_cpu(2), 36) == alone);
  EXPECT_TRUE(run(*kernels::open_cpu(3), 36) == alone);
  EXPECT_TRUE(run(*open_checking({.shuffle_seed = 1}), 20) ==
              run(*open_checking({.shuffle_seed = 2}), 20));
}

}  // namespace
}  // namespace voxfit::test
