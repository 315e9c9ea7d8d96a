// What each method builds, and that its parts can be put together in other ways.
#include <gmock/gmock.h>

#include "tests/support/assembled.hpp"
#include "tests/support/on_device.hpp"
#include "tests/support/problems.hpp"

namespace voxfit::test {
namespace {

using fem::Method;
using testing::Contains;
using testing::HasSubstr;

TEST(Solver, EliminationLaunchesNoKernelOfMultigridOrConjugateGradients) {
  const auto [mesh, materials, boundaries] = hard_problem(2);
  for (const Method method : {Method::direct, Method::substructure, Method::multigrid}) {
    std::set<std::string> launched;
    const auto device = open_checking({.launched = &launched});
    EXPECT_TRUE(
        solve(*device, mesh, materials, boundaries, {}, {.method = method}).convergence.converged);
    for (const char* kernel : {"MomentsFromVoxels", "CoarseDiagonal", "Lanczos", "CgMeasure"}) {
      EXPECT_EQ(testing::Value(launched, Contains(HasSubstr(kernel))), method == Method::multigrid)
          << kernel;
    }
  }
}

TEST(Solver, EliminationTakesNoMemoryForLevelsOrVectors) {
  const fem::Mesh mesh(make_solid({10, 10, 10}, {1, 1, 1}));
  const auto bytes_of = [](const auto& build) {
    const auto device = open_checking();
    const std::size_t before = device->memory();
    const auto built = build(*device);
    return before - device->memory();
  };
  const auto solver_bytes = [&](Method method) {
    return bytes_of([&](auto& device) { return fem::Solver(device, mesh, {.method = method}); });
  };
  const std::size_t alone = bytes_of([&](auto& device) { return fem::Stiffness(device, mesh); });
  const std::size_t vector = mesh.node_count() * sizeof(kernels::Node<float>);
  // Factors take their memory later, in `prepare`.
  EXPECT_LT(solver_bytes(Method::direct), alone + vector / 4);
  EXPECT_LT(solver_bytes(Method::substructure), alone + vector / 4);
  EXPECT_GT(solver_bytes(Method::multigrid), alone + 7 * vector);
}

TEST(ConjugateGradients, TakeAnyPreconditioner) {
  const fem::Mesh mesh(random_solid({4, 3, 5}, {1, 1, 1}, 0.9, 2));
  const fem::Elasticity materials{lame(1, 0.3), lame(2, 0.2), lame(3, 0.4)};
  const std::vector boundaries{face(mesh, "z-", {0, 0, 0}), face(mesh, "z+", {}, {1, 0, -5})};
  const fem::Loading loading(mesh, boundaries);
  const auto cpu = kernels::open_cpu();
  fem::Stiffness stiffness(*cpu, mesh);
  stiffness.update({materials}, loading.held().entries);

  fem::DoubleVector residual = stiffness.zero_vector();
  const auto residual_of = [&](const fem::DoubleVector& u) {
    residual = vector_of(*cpu, mesh, loading.forces());
    stiffness.subtract_product(u, residual);
    stiffness.clear_held(residual);
    return fem::Residual{&residual, stiffness.norm(residual)};
  };
  const fem::Preconditioner identity{std::identity{}, [] { ADD_FAILURE(); }};
  fem::EigenvalueEstimate eigenvalue;
  fem::DoubleVector u = stiffness.zero_vector();
  EXPECT_TRUE(fem::ConjugateGradients(stiffness)
                  .solve(stiffness, identity, {residual_of, [](const auto&) {}, &eigenvalue}, u, {})
                  .converged);
  EXPECT_LT(
      relative_difference(u.download(), solve_assembled(mesh, materials, boundaries).displacements),
      1e-4);
}

}  // namespace
}  // namespace voxfit::test
