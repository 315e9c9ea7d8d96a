// CTest runs these under mpirun on 1 to 4 ranks. Each rank checks its own share.
#include <gtest/gtest.h>

#include "fem/mesh/components.hpp"
#include "fem/mesh/shares.hpp"
#include "fem/ranks/launch.hpp"
#include "fem/solvers/multigrid/thin_parts.hpp"
#include "fem/stepping/newmark.hpp"
#include "tests/support/assembled.hpp"
#include "tests/support/checking_device.hpp"
#include "tests/support/fake_clock.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

class OnRanks : public testing::Test {
 protected:
  static void SetUpTestSuite() { launch = fem::join_launch(); }
  static void TearDownTestSuite() { leave_launch(launch); }

  /// Nothing on a rank without solid.
  static std::optional<fem::Mesh> share_of(const fem::Mesh& mesh) {
    const fem::Groups groups = fem::bisect(mesh, launch.comm.size());
    const Index rank = launch.comm.rank();
    if (rank >= groups.size()) return std::nullopt;
    return fem::Mesh(select(mesh, groups[rank]), {rank, groups.size()});
  }

  static double difference(const fem::Mesh& share, const fem::Field& own, const fem::Mesh& mesh,
                           const fem::Field& whole) {
    Eigen::Vector2d squares = Eigen::Vector2d::Zero();
    for (Index i = 0; i < 3 * share.nodes.size(); ++i) {
      const double expected = whole[fem::place_of(mesh.nodes, share.nodes[i / 3]).value()][i % 3];
      squares += Eigen::Vector2d(own[i / 3][i % 3] - expected, expected).cwiseAbs2();
    }
    squares = summed(share.comm(), squares);
    return std::sqrt(squares(0) / squares(1));
  }

  /// Returns multigrid's iterations.
  static Index expect_solution(kernels::Device& device, const Problem& problem, const fem::Field& u,
                               const Point& reaction) {
    const auto share = share_of(problem.mesh);
    if (!share) return 0;
    const fem::Loading loading(*share, problem.boundaries);
    const fem::Loading whole(problem.mesh, problem.boundaries);
    EXPECT_NEAR(
        loading.norm(*share, problem.materials) / whole.norm(problem.mesh, problem.materials), 1,
        1e-12);
    Solved solved;
    for (const fem::Method method : {fem::Method::substructure, fem::Method::multigrid}) {
      solved = solve(device, *share, loading, problem.materials, tight,
                     {.method = method, .subdomains = 8});
      EXPECT_TRUE(solved.convergence.converged) << static_cast<int>(method);
      EXPECT_LT(difference(*share, solved.u, problem.mesh, u), 1e-6) << static_cast<int>(method);
      EXPECT_LT(relative_difference(solved.reactions[0], reaction), 1e-5)
          << static_cast<int>(method);
    }
    return solved.convergence.iterations;
  }

  static void expect_assembled_solution(kernels::Device& device, const Problem& problem) {
    const auto expected = solve_assembled(problem.mesh, problem.materials, problem.boundaries);
    expect_solution(device, problem, expected.displacements, expected.reactions[0]);
  }

  kernels::Device& cpu() { return *cpu_; }

  static inline fem::Launch launch;

 private:
  std::unique_ptr<kernels::Device> cpu_ = kernels::open_cpu(1);
};

TEST_F(OnRanks, SumsAndListsReachEveryRank) {
  const fem::Communicator& comm = launch.comm;
  const Index size = comm.size();
  EXPECT_EQ(comm.count(comm.rank() + 1), size * (size + 1) / 2);
  const std::vector<double> sums =
      comm.gather(std::vector{comm.sum(0.1 / static_cast<double>(comm.rank() + 3))});
  EXPECT_EQ(sums, std::vector(size, sums[0]));
  std::vector<std::vector<Index>> out;
  out.reserve(size);
  for (Index rank = 0; rank < size; ++rank) out.emplace_back(rank, comm.rank());
  const auto in = comm.exchange(out);
  for (Index rank = 0; rank < size; ++rank) EXPECT_EQ(in[rank], std::vector(comm.rank(), rank));
}

TEST_F(OnRanks, HardModelsAgreeWithAnAssembledSolve) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    expect_assembled_solution(cpu(), hard_problem(seed));
  }
}

TEST_F(OnRanks, AGpusLaunchShapesGiveTheSame) {
  expect_assembled_solution(*open_checking(), hard_problem(10));
}

TEST_F(OnRanks, ARankMayHaveNoSolid) {
  for (const Index height : {1, 2, 3}) {
    const fem::Mesh mesh(make_solid({3, 3, height}, {1, 1, 1},
                                    [](Index x, Index y, Index) { return x + y == 0 ? 1 : 0; }));
    expect_assembled_solution(
        cpu(),
        {mesh, {lame(10, 0.3)}, {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, 1})}});
  }
}

TEST_F(OnRanks, FreeMotionsAndHingesAreRemovedFromTheWhole) {
  const Problem problem = hinged_problem();
  const Solved alone =
      solve(cpu(), problem.mesh, problem.materials, problem.boundaries, {.tolerance = 1e-9});
  expect_solution(cpu(), problem, alone.u, alone.reactions[0]);
}

TEST_F(OnRanks, MultigridTakesAsManyIterationsAsAlone) {
  const fem::Mesh mesh(random_solid({19, 18, 21}, {1, 1, 1}, 0.5, 4));
  const Problem problem{
      mesh, {3, lame(1, 0.3)}, {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, 1})}};
  const Solved alone = solve(cpu(), mesh, problem.materials, problem.boundaries, tight);
  EXPECT_LE(expect_solution(cpu(), problem, alone.u, alone.reactions[0]),
            alone.convergence.iterations * 23 / 20);
}

TEST_F(OnRanks, ThinPartsGoOnAcrossACut) {
  const fem::Mesh mesh(random_solid({19, 18, 21}, {1, 1, 1}, 0.5, 4));
  const auto thin_elements = [](const fem::Mesh& own) {
    const auto part = find_thin_part(fem::VoxelList{own.cells, own.x_edges}, own.node_count(),
                                     own.halo, {}, {.fill = 0.75, .share = 0.2});
    return own.comm().count(part.elements.size());
  };
  EXPECT_GT(thin_elements(mesh), 100);
  EXPECT_EQ(thin_elements(share_of(mesh).value()), thin_elements(mesh));
}

TEST_F(OnRanks, ADeadlineThatPassesOnOneRankStopsAllAtTheSameIteration) {
  const Problem problem = hard_problem(1);
  const fem::Mesh share = share_of(problem.mesh).value();
  const fem::Loading loading(share, problem.boundaries);
  fem::Solver solver(cpu(), share);
  solver.prepare(loading, problem.materials);
  solver.on_iteration = [](const fem::Convergence&) {
    if (launch.comm.leads()) FakeClock::advance(std::chrono::seconds(2));
  };
  const fem::Deadline deadline{FakeClock::now() + std::chrono::seconds(5), share.comm(),
                               FakeClock::now};
  fem::DoubleVector u = solver.zero_vector();
  const fem::Convergence stopped = solver.solve(u, {.deadline = deadline});
  EXPECT_FALSE(stopped.converged);
  EXPECT_EQ(stopped.iterations, 3);
}

TEST_F(OnRanks, TimeStepsAgreeWithThoseOfOneRank) {
  const Problem problem = hard_problem(2);
  const auto follow = [&](const fem::Mesh& mesh, fem::Method method) {
    const fem::Loading loading(mesh, problem.boundaries, fem::Regime::dynamics);
    fem::Solver solver(cpu(), mesh, {.method = method});
    fem::Newmark block(cpu(), solver, mesh, loading, problem.materials,
                       {{1, 2, 3}, 5 * mesh.spacing[0], 0.01, 0.01}, 0);
    for (int step = 1; step <= 5; ++step) block.advance(0.2 * step, {.tolerance = 1e-9});
    return std::pair(block.displacements(), block.energies());
  };
  const auto [u, energies] = follow(problem.mesh, fem::Method::direct);
  const fem::Mesh share = share_of(problem.mesh).value();
  for (const fem::Method method : {fem::Method::multigrid, fem::Method::substructure}) {
    const auto [own, own_energies] = follow(share, method);
    EXPECT_LT(difference(share, own, problem.mesh, u), 1e-7);
    EXPECT_NEAR(own_energies.kinetic / energies.kinetic, 1, 1e-6);
    EXPECT_NEAR(own_energies.strain / energies.strain, 1, 1e-6);
  }
}

}  // namespace
}  // namespace voxfit::test
