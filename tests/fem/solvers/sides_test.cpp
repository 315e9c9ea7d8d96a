// Several right sides in one pass.
#include <gmock/gmock.h>

#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

TEST_P(OnDevice, RightSidesThatShareAPassAgreeWithAssembledSolves) {
  const fem::Mesh mesh(make_solid({9, 8, 14}, {0.4, 0.3, 0.5}, [](Index x, Index y, Index z) {
    return x % 4 == 1 && y % 3 == 1 ? 0 : 1 + z / 5 % 2;
  }));
  const fem::Elasticity materials{lame(900, 0.3), lame(14000, 0.2)};
  const auto ends = [&](const Point& moved, const Point& force) {
    return std::vector{face(mesh, "z-", {moved[0], moved[1], moved[2]}),
                       face(mesh, "z+", {}, force)};
  };
  // More than fit in one pass, of unlike sizes, and one with nothing to do.
  std::vector<std::vector<fem::Boundary>> loads{ends({}, {})};
  for (int i = 0; i < 7; ++i) {
    const double size = std::pow(10, 3 * i - 9);
    loads.push_back(ends({size * (i % 2), 0, 0}, {size * (i % 3), size * (i % 4), -size}));
  }

  fem::Solver solver(device(), mesh);
  const fem::Loading supports(mesh, loads[0]);
  solver.prepare(supports, materials);
  EXPECT_EQ(solver.sides_abreast(), device().is_gpu() ? kernels::most_sides : 1);
  std::vector<fem::DoubleVector> forces;
  std::vector<fem::DoubleVector> u;
  for (const auto& boundaries : loads) {
    const fem::Loading loading(mesh, boundaries);
    forces.push_back(vector_of(device(), mesh, loading.forces()));
    u.push_back(vector_of(device(), mesh, loading.held()));
  }
  const std::vector<fem::Convergence> states = solver.solve_for(forces, u, {.tolerance = 1e-8});

  EXPECT_THAT(states, testing::Each(testing::Field(&fem::Convergence::converged, true)));
  EXPECT_EQ(states[0].iterations, 0);
  EXPECT_EQ(solver.stiffness().norm(u[0]), 0);
  for (Index i = 1; i < loads.size(); ++i) {
    const fem::Field exact = solve_assembled(mesh, materials, loads[i]).displacements;
    EXPECT_LT(relative_difference(u[i].download(), exact), 1e-8) << i;
  }
}

TEST(Sides, ShareEveryLaunchOfACycleAndKeepTheirBits) {
  // Its first coarse level needs two launches for a sum, and its thin parts their own steps.
  const fem::Mesh mesh(make_solid({40, 30, 26}, {1, 1, 1}, [](Index x, Index y, Index z) {
    return z < 14 || (x % 7 == 3 && y % 6 == 2) ? 1 : 0;
  }));
  std::size_t launches = 0;
  const auto device = open_checking({.launches = &launches});
  fem::Stiffness stiffness(*device, mesh);
  fem::Multigrid multigrid(stiffness);
  stiffness.update({{lame(1, 0.3)}},
                   fem::Loading(mesh, {face(mesh, "z-", {0, 0, 0})}).held().entries);
  multigrid.update();

  std::vector<fem::SingleVector> forces;
  std::vector<Eigen::VectorXd> alone;
  const auto values_of = [&](const fem::SingleVector* vector) {
    return as_vector(download_single(*vector), mesh.node_count());
  };
  for (unsigned seed = 0; seed < kernels::most_sides; ++seed) {
    stiffness.clear_held(
        forces.emplace_back(upload_single(*device, random_field(mesh.node_count(), seed))));
    launches = 0;
    alone.push_back(values_of(multigrid.apply({&forces.back()})[0]));
  }
  const std::size_t for_one = std::exchange(launches, 0);
  fem::Sides all;
  for (const fem::SingleVector& own : forces) all.push_back(&own);
  const fem::Sides together = multigrid.apply(all);

  EXPECT_EQ(launches, for_one);
  for (Index side = 0; side < all.size(); ++side) {
    EXPECT_GT(alone[side].norm(), 0);
    EXPECT_TRUE(values_of(together[side]) == alone[side]) << side;
  }
}

}  // namespace
}  // namespace voxfit::test
