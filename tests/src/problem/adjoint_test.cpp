// The adjoint gradient of the misfit by the displacements of measured boundaries, against central
// differences of full solves with those boundaries moved.
#include <Eigen/Geometry>

#include "src/experiment/probes.hpp"
#include "src/problem/enrichment.hpp"
#include "src/problem/support_fit.hpp"
#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

/// Far from the truth, so that the residuals are large and have a pattern.
Genes wrong_genes() { return Eigen::Vector4d(0.4, 0.7, 0.6, 0.3); }

/// Of chi2 / 2, by the standard normal numbers that make an error of the boundaries.
Eigen::VectorXd gradient_by_adjoint(const Analysis& analysis, kernels::Device& device) {
  FullProblem full(analysis.problem, device);
  ReducedProblem reduced(full);
  BasisEnrichment(reduced).solve(wrong_genes(), Effort::exact);
  reduced.reweigh(wrong_genes());
  const LoadLinearisation load = reduced.linearise_loads(wrong_genes())[0];
  return SupportFit(reduced).beyond_modes(
      0, solve_adjoints(reduced, load, load.residuals, wrong_genes(), {.tolerance = 3e-3})[0]);
}

/// From a full solve, after the boundaries have been moved by that error.
double chi2_after(const Analysis& analysis, const Eigen::VectorXd& error, kernels::Device& device) {
  const Problem& problem = analysis.problem;
  FullProblem full(problem, device);
  const Experiment& load = problem.experiments[0];
  const std::vector<double>& held = load.loading.whole_held().values;
  full.prescribe(0,
                 Eigen::VectorXd::Map(held.data(), std::ssize(held)) + load.supports.error(error));
  return full.post_process(0, problem.parameters.materials(wrong_genes())).misfit.chi2;
}

/// The block's noisy field, turned by `angle` in radians.
Table measured_field(double angle) {
  Table table = with_noise(block_truth().table, 1e-4, 3);
  const Eigen::AngleAxisd turn(angle, Eigen::Vector3d(1, -2, 2) / 3);
  for (Index row = 0; row < table.lines.size(); ++row) {
    const Eigen::Vector3d x = triple_at(table, row, 0);
    set_triple(table, row, 3, turn * (x + triple_at(table, row, 3)) - x);
  }
  return table;
}

/// The block's top is measured, and has no measured reaction unless the overrides give it one.
void expect_gradient_of_differences(std::vector<std::string> overrides, double angle = 0) {
  overrides.insert(overrides.begin(),
                   {"solver.tolerance=1e-11", "image.crop={start=[0,0,0],size=[10,8,10]}",
                    "load.push.boundary.top={face='z+',displacement='measured'}"});
  const Analysis analysis = block_with(measured_field(angle), overrides);
  const auto cpu = kernels::open_cpu(1);
  const Eigen::VectorXd gradient = gradient_by_adjoint(analysis, *cpu);
  ASSERT_GT(gradient.norm(), 1);

  // Along a standard normal direction, the slope is about the gradient's norm, and its error about
  // the norm of the gradient's error. The adjoint is solved to 0.3%, and five times that is
  // allowed.
  Noise normal(1, 7);
  const double step = 0.01;
  for (int trial = 0; trial < 6; ++trial) {
    const Eigen::VectorXd direction =
        Eigen::VectorXd::NullaryExpr(gradient.size(), [&] { return normal.draw(); });
    const double slope = (chi2_after(analysis, step * direction, *cpu) -
                          chi2_after(analysis, -step * direction, *cpu)) /
                         (4 * step);
    EXPECT_NEAR(gradient.dot(direction), slope, 0.015 * gradient.norm());
  }
}

constexpr const char* measured_bottom = "load.push.boundary.bottom.displacement=measured";

TEST(AdjointGradient, OfPoints) {
  expect_gradient_of_differences({measured_bottom});
  expect_gradient_of_differences({measured_bottom, "load.push.measured.sigma=[1e-4,4e-4,2e-4]"});
}

TEST(AdjointGradient, OfPointsBesideAClamp) {
  expect_gradient_of_differences({});
  expect_gradient_of_differences({"load.push.measured.rigid_motion=false"});
}

TEST(AdjointGradient, OfPointsThatWereTurned) {
  expect_gradient_of_differences({measured_bottom}, 0.2);
}

TEST(AdjointGradient, OfWindows) {
  expect_gradient_of_differences({measured_bottom, "load.push.measured.window=1.5"});
}

TEST(AdjointGradient, OfAReactionAtTheMeasuredBoundaryAndAtAnother) {
  // The sigmas are so small that the reactions outweigh the points.
  expect_gradient_of_differences(
      {measured_bottom, "load.push.boundary.top.reaction={x=30,z=-500,sigma=0.05}"});
  expect_gradient_of_differences({"load.push.boundary.bottom.reaction={y=-20,z=500,sigma=0.05}"});
}

/// Whether the weights of a common factor of the moduli spare the solve. Where they do, its result
/// must be the same.
bool scaling_needs_no_solve(const std::vector<std::string>& overrides) {
  const Analysis analysis = block_with(measured_field(0), overrides);
  const auto cpu = kernels::open_cpu(1);
  FullProblem full(analysis.problem, *cpu);
  ReducedProblem reduced(full);
  const Genes genes = wrong_genes();
  LoadSolution solution = BasisEnrichment(reduced).solve(genes, Effort::exact).loads[0];
  full.fetch(0, solution);
  reduced.reweigh(genes);
  const LoadLinearisation load = reduced.linearise_loads(genes)[0];
  EXPECT_FALSE(
      adjoint_from_solution(reduced, load, load.jacobian.col(0), genes, solution.displacements));

  const Eigen::VectorXd weights = load.jacobian * reduced.scaling(genes).value();
  const auto known = adjoint_from_solution(reduced, load, weights, genes, solution.displacements);
  if (!known) return false;
  const Adjoint solved =
      std::move(solve_adjoints(reduced, load, weights, genes, {.tolerance = 1e-8})[0]);
  EXPECT_LT(relative_difference(known->field.download(), solved.field.download()), 1e-5);
  EXPECT_LT((known->by_held - solved.by_held).norm(), 1e-4 * solved.by_held.norm());
  return true;
}

TEST(AdjointOfScaling, IsTheSolutionOnlyWhereTheMeasuredForceDrivesIt) {
  EXPECT_TRUE(scaling_needs_no_solve({}));
  EXPECT_FALSE(scaling_needs_no_solve({"load.push.boundary.bottom.reaction={z=500,sigma=0.05}"}));
  EXPECT_FALSE(scaling_needs_no_solve({"load.push.boundary.top={face='z+',force=[0,0,-500]}"}));
}

}  // namespace
}  // namespace voxfit::test
