#include "fem/solvers/batch/batch_solver.hpp"

#include <gmock/gmock.h>

#include "tests/support/assembled.hpp"
#include "tests/support/blocks.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

std::vector<fem::Elasticity> random_candidates(Index count) {
  std::mt19937 random(count);
  std::vector<fem::Elasticity> candidates(count);
  for (Index i = 0; i < 3 * count; ++i) {
    const double modulus = std::pow(10, std::uniform_real_distribution(2.0, 4.5)(random));
    candidates[i / 3].push_back(lame(modulus, std::uniform_real_distribution(-0.3, 0.48)(random)));
  }
  return candidates;
}

TEST_P(OnDevice, ABatchAgreesWithAssembledSolves) {
  for (unsigned seed = 0; seed < 2; ++seed) {
    const double unit = seed == 0 ? 5e-5 : 3;
    const fem::Mesh mesh(random_solid({4, 5, 7}, {unit, 0.6 * unit, 1.5 * unit}, 0.7, seed));
    const std::vector boundaries{face(mesh, "z-", {0, 0, 0}),
                                 seed == 0 ? face(mesh, "z+", {free, 0.02 * unit, -0.1 * unit})
                                           : face(mesh, "z+", {}, {1, -2, -5})};
    const auto candidates = random_candidates(19);
    fem::BatchSolver solver(device(), mesh, 48);
    const auto states = solver.solve({mesh, boundaries}, candidates, {}, {});
    for (Index i = 0; i < candidates.size(); ++i) {
      EXPECT_TRUE(states[i].converged);
      EXPECT_LT(relative_difference(solver.solution(i),
                                    solve_assembled(mesh, candidates[i], boundaries).displacements),
                1e-4)
          << seed << " " << i;
    }
  }
}

TEST_P(OnDevice, ACandidateDoesNotDependOnItsCompany) {
  const fem::Mesh mesh(random_solid({4, 3, 6}, {1, 1, 1}, 0.9, 2));
  const fem::Loading platens(
      mesh, {face(mesh, "z-", {free, free, 0}), face(mesh, "z+", {free, free, -0.1})});
  const auto candidates = random_candidates(32);
  fem::BatchSolver solver(device(), mesh, 32);
  const auto together = solver.solve(platens, candidates, {}, {});
  const fem::Field among_others = solver.solution(21);
  const auto alone = solver.solve(platens, {candidates[21]}, {}, {});
  EXPECT_TRUE(alone[0].converged);
  EXPECT_EQ(alone[0].iterations, together[21].iterations);
  EXPECT_LT(alone[0].iterations,
            std::ranges::max(together, {}, &fem::Convergence::iterations).iterations);
  EXPECT_EQ(relative_difference(solver.solution(0), among_others), 0);
}

TEST(BatchSolver, SaysWhichCandidatesDidNotConverge) {
  const fem::Mesh mesh(random_solid({4, 3, 6}, {1, 1, 1}, 0.9, 2));
  const fem::Loading loading(mesh, {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {0, 0, 1})});
  const auto cpu = kernels::open_cpu();
  const auto candidates = random_candidates(2);
  fem::BatchSolver solver(*cpu, mesh, 16);
  solver.solve(loading, candidates, {}, {.tolerance = 1e-10});
  const auto states = solver.solve(loading, candidates, solver.solution(1), {.max_iterations = 2});
  EXPECT_FALSE(states[0].converged);
  EXPECT_TRUE(states[1].converged);
}

}  // namespace
}  // namespace voxfit::test
