#include "fem/stepping/newmark.hpp"

#include <Eigen/LU>

#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

constexpr std::array stepping_methods{fem::Method::multigrid, fem::Method::direct,
                                      fem::Method::substructure};

TEST(Newmark, ASuddenlyLoadedRodPeaksAtTwiceItsStretchWhenTheWaveIsBack) {
  const fem::Mesh mesh(make_solid({1, 1, 100}, {1, 1, 1}));
  const fem::Loading loading(mesh, {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {0, 0, 10})},
                             fem::Regime::dynamics);
  const double modulus = 2e4;
  const double density = 2e-9;
  const double there_and_back = 2 * 100 / std::sqrt(modulus / density);
  const auto cpu = kernels::open_cpu(1);
  for (const fem::Method method : stepping_methods) {
    fem::Solver solver(*cpu, mesh, {.method = method});
    fem::Newmark rod(*cpu, solver, mesh, loading, {lame(modulus, 0)},
                     {{density}, there_and_back / 400}, 1);
    std::pair peak(0.0, 0);
    for (int step = 1; step <= 600; ++step) {
      ASSERT_TRUE(rod.advance(1, {}).converged);
      peak = std::max(peak, {rod.displacements()[mesh.node_count() - 1][2], step});
    }
    EXPECT_NEAR(peak.first / (10 * 100 / modulus), 2, 0.03 * 2);
    EXPECT_NEAR(peak.second, 400, 0.03 * 400);
  }
}

TEST(Newmark, KeepsTheEnergyOverAThousandSteps) {
  const fem::Mesh mesh(random_solid({4, 3, 8}, {1, 1, 1}, 0.85, 2));
  const fem::Loading loading(mesh, {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, -5})},
                             fem::Regime::dynamics);
  const auto cpu = kernels::open_cpu(1);
  for (const fem::Method method : stepping_methods) {
    fem::Solver solver(*cpu, mesh, {.method = method, .subdomains = 4});
    fem::Newmark block(*cpu, solver, mesh, loading,
                       {lame(2e4, 0.3), lame(500, 0.4), lame(1e5, 0.3)}, {{2e-9, 1e-9, 4e-9}, 1e-6},
                       0);
    std::vector<double> balances;
    double peak = 0;
    for (int step = 1; step <= 1010; ++step) {
      ASSERT_TRUE(block.advance(std::min(step / 10.0, 1.0), {.tolerance = 1e-10}).converged);
      const auto [kinetic, strain, work] = block.energies();
      peak = std::max(peak, strain);
      if (step >= 10) balances.push_back(kinetic + strain - work);
    }
    const auto [low, high] = std::ranges::minmax(balances);
    EXPECT_LT(high - low, 1e-6 * peak);
    if (solver.substructures()) {
      EXPECT_EQ(solver.substructures()->condensations(), solver.substructures()->subdomain_count());
    }
  }
}

/// The method as textbooks give it, with accelerations, on dense matrices.
TEST_P(OnDevice, DampedStepsAgreeWithTheTextbooksMethod) {
  const fem::Mesh mesh(make_solid({2, 2, 5}, {1, 0.8, 0.5}));
  const std::vector materials{lame(1000, 0.3)};
  const fem::Dynamics dynamics{{3}, 0.02, 1.5, 0.004};
  const fem::Loading loading(mesh, {face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, -5})},
                             fem::Regime::dynamics);
  const auto amplitude = [](int step) { return 1 + std::sin(step); };

  // The lowest nine nodes are held.
  const Index size = 3 * (mesh.node_count() - 9);
  const Eigen::MatrixXd whole = assemble(mesh, materials).toDense();
  const Eigen::MatrixXd k = whole.bottomRightCorner(size, size);
  Eigen::MatrixXd m = Eigen::MatrixXd::Zero(size, size);
  for (Index i = 0; i < size; ++i) {
    const auto [x, y, z] = mesh.nodes[9 + i / 3];
    m(i, i) = 3 * 0.4 / (x % 2 == 0 ? 2 : 1) / (y % 2 == 0 ? 2 : 1) / (z == 5 ? 2 : 1);
  }
  const Eigen::MatrixXd c = 1.5 * m + 0.004 * k;
  const Eigen::VectorXd f =
      as_vector(vector_of(device(), mesh, loading.forces()).download(), mesh.node_count())
          .tail(size);
  const double h = dynamics.step;
  Eigen::VectorXd u = Eigen::VectorXd::Zero(size);
  Eigen::VectorXd v = u;
  Eigen::VectorXd a = m.lu().solve(amplitude(0) * f);
  for (int step = 1; step <= 6; ++step) {
    u += h * v + h * h / 4 * a;
    v += h / 2 * a;
    a = (m + h / 2 * c + h * h / 4 * k).lu().solve(amplitude(step) * f - c * v - k * u);
    u += h * h / 4 * a;
    v += h / 2 * a;
  }
  const Eigen::Vector3d reaction =
      (whole.topRightCorner(27, size) * (u + 0.004 * v)).reshaped(3, 9).rowwise().sum();

  for (const fem::Method method : stepping_methods) {
    fem::Solver solver(device(), mesh, {.method = method});
    fem::Newmark block(device(), solver, mesh, loading, materials, dynamics, amplitude(0));
    for (int step = 1; step <= 6; ++step)
      ASSERT_TRUE(block.advance(amplitude(step), {.tolerance = 1e-9}).converged);
    EXPECT_LT((as_vector(block.displacements(), mesh.node_count()).tail(size) - u).norm(),
              1e-7 * u.norm());
    EXPECT_LT(relative_difference(block.reactions()[0], {reaction.x(), reaction.y(), reaction.z()}),
              1e-6);
    EXPECT_NEAR(block.energies().kinetic / (v.dot(m * v) / 2), 1, 1e-6);
  }
}

TEST(Newmark, AFreeBodyFliesByNewtonsLaw) {
  const fem::Mesh mesh(make_solid({3, 3, 3}, {1, 1, 1}));
  const fem::Loading loading(mesh, {face(mesh, "z-", {}, {0, 0, 54})}, fem::Regime::dynamics);
  const auto cpu = kernels::open_cpu(1);
  for (const fem::Method method : stepping_methods) {
    fem::Solver solver(*cpu, mesh, {.method = method});
    fem::Newmark block(*cpu, solver, mesh, loading, {lame(1e6, 0.3)}, {{1}, 0.1}, 1);
    for (int step = 0; step < 30; ++step)
      ASSERT_TRUE(block.advance(1, {.tolerance = 1e-8}).converged);
    EXPECT_NEAR(block.displacements()[0][2], 54.0 / 27 / 2 * 3 * 3, 1e-4);
  }
}

TEST(Newmark, APushedEndSendsAWaveWhoseForceIsTheImpedanceTimesItsSpeed) {
  const fem::Mesh mesh(make_solid({1, 1, 200}, {1, 1, 1}));
  const fem::Loading loading(mesh, {face(mesh, "z-", {0, 0, 1})}, fem::Regime::dynamics);
  const auto cpu = kernels::open_cpu(1);
  fem::Solver solver(*cpu, mesh, {.method = fem::Method::direct});
  // The wave's speed is 2 and the end's 0.01. Damping smooths the front.
  fem::Newmark rod(*cpu, solver, mesh, loading, {lame(12, 0)}, {{3}, 0.25, 0, 0.3}, 0);
  for (int step = 1; step <= 200; ++step) rod.advance(0.01 * 0.25 * step, {});
  EXPECT_NEAR(rod.reactions()[0][2], 3 * 2 * 0.01, 1e-4);
}

}  // namespace
}  // namespace voxfit::test
