#include "src/base/statistics.hpp"
#include "src/inference/indices.hpp"
#include "src/studies/solve.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using testing::ElementsAre;

TEST_P(OnDevice, ASweepOfTwoBarsIsTheirClosedForm) {
  const Analysis analysis = two_bars();
  SweepResult result;
  const Eigen::MatrixXd rows =
      rows_of(analysis, Design::grid(analysis.problem, 5), device(), result);
  EXPECT_TRUE(result.converged);
  EXPECT_THAT(sweep_headings(analysis.problem),
              ElementsAre("a.E", "b.E", "push.bottom.fx", "push.bottom.fy", "push.bottom.fz",
                          "push.top.fx", "push.top.fy", "push.top.fz"));
  ASSERT_EQ(rows.cols(), 25);
  EXPECT_THAT(std::vector({rows(0, 0), rows(1, 0), rows(0, 4), rows(1, 4), rows(0, 24)}),
              ElementsAre(1e3, 1e3, 1e3, 1e4, 1e4));
  EXPECT_NEAR(rows(1, 2), std::sqrt(1e7), 1e-9);
  for (const auto& row : rows.colwise()) {
    EXPECT_NEAR(row(7) / force_in_two_bars(row(0), row(1)), 1, 1e-6);
    EXPECT_NEAR(row(4), -row(7), 1e-9);
  }

  // The variances of the closed form, by the midpoint rule.
  const Eigen::ArrayXd moduli = Eigen::pow(10, Eigen::ArrayXd::LinSpaced(1000, 3.0005, 3.9995));
  Eigen::ArrayXXd force = Eigen::ArrayXXd::NullaryExpr(
      1000, 1000, [&](Index a, Index b) { return force_in_two_bars(moduli(a), moduli(b)); });
  force -= force.mean();
  const Eigen::Vector2d first = Eigen::Vector2d(force.rowwise().mean().square().mean(),
                                                force.colwise().mean().square().mean()) /
                                force.square().mean();
  const std::vector<Influence>& influences = result.influences;
  ASSERT_EQ(influences.size(), 2) << "the forces across the bars do not vary";
  EXPECT_EQ(influences[1].output, "push.top.fz");
  EXPECT_LT((influences[1].first - first).cwiseAbs().maxCoeff(), 1e-3);
  EXPECT_LT(
      (influences[1].total - (Eigen::Vector2d::Ones() - first.reverse())).cwiseAbs().maxCoeff(),
      1e-3);
}

TEST(Sweep, TheIndicesOfIshigamisFunctionAreTheKnownOnes) {
  const auto ishigami = [](const Eigen::MatrixXd& points) -> Eigen::MatrixXd {
    const Eigen::ArrayXXd x = std::numbers::pi * (2 * points.array() - 1);
    return x.row(0).sin() * (1 + 0.1 * x.row(2).pow(4)) + 7 * x.row(1).sin().square();
  };
  const SobolIndices indices = sobol_indices(ishigami, 3, [](const SobolIndices&) { return true; });
  EXPECT_LT((indices.first - Eigen::RowVector3d(0.3139, 0.4424, 0)).cwiseAbs().maxCoeff(), 5e-3);
  EXPECT_LT((indices.total - Eigen::RowVector3d(0.5576, 0.4424, 0.2437)).cwiseAbs().maxCoeff(),
            5e-3);
  EXPECT_EQ(sobol_points(3, 0, 50).rightCols(13), sobol_points(3, 37, 13));
}

TEST(Sweep, RowsAndCornersAgreeWithSeparateSolvesUnderEveryKindOfLoad) {
  const auto cpu = kernels::open_cpu();
  for (const std::string evaluation : {"reduced", "full"}) {
    const Analysis analysis = block_analysis(with_rival_load(
        {"search.evaluation='" + evaluation + "'",
         // A sweep takes the rotation as small about the best fit's, and a solve fits its own.
         "load.push.measured.rigid_motion=false",
         "load.bend.boundary.a={face='y-',displacement={x=0,y=0,z=0}}",
         "load.bend.boundary.b={face='y+',force=[3,0,1]}"}));
    const Design design = Design::grid(analysis.problem, 3);
    SweepResult result;
    const Eigen::MatrixXd rows = rows_of(analysis, design, *cpu, result);
    EXPECT_TRUE(result.converged);
    EXPECT_EQ(result.error.checks, evaluation == "full" ? 0 : 8);
    for (Index i = 0; i < design.size(); ++i) {
      const SolveResult solved =
          solve(analysis, analysis.problem.parameters.materials(design.genes(i, 1)), *cpu);
      EXPECT_NEAR(rows(4, i) / total_misfit(analysis.problem.experiments, solved).chi2, 1, 0.01)
          << evaluation << i;
      for (Index l = 0; l < 3; ++l) {
        const auto expected = Eigen::VectorXd::Map(solved.loads[l].reactions[0].data(), 6);
        EXPECT_LT((rows.col(i).segment<6>(5 + 6 * l) - expected).norm(), 1e-3 * expected.norm())
            << evaluation << i;
      }
    }
  }
}

TEST(Sweep, AnUnknownSigmaIsEstimatedOnceAtTheBestFit) {
  const Analysis given = block_analysis();
  const Analysis unknown = block_analysis(
      {"load.push.measured={file='a'}", "load.push.boundary.top.reaction.sigma=1e6"});
  const Analysis believed = block_analysis({"load.push.boundary.top.reaction.sigma=1e6"});
  SweepResult result;
  const Eigen::MatrixXd expected =
      rows_of(believed, Design::sobol(given.problem, 20), *kernels::open_cpu(), result);
  const Eigen::MatrixXd found =
      rows_of(unknown, Design::sobol(given.problem, 20), *kernels::open_cpu(), result);
  const double sigma = result.sigmas[0].value()[0];
  EXPECT_NEAR(sigma, 1e-4, 0.07e-4);
  EXPECT_LT((found.row(4).array() / expected.row(4).array() * std::pow(sigma / 1e-4, 2) - 1)
                .abs()
                .maxCoeff(),
            0.01);
}

TEST(Sweep, ATableIsReadAsPeopleSaveItAndEchoedExactly) {
  const Analysis analysis = two_bars();
  const Scratch folder;
  const auto table = [&](const std::string& text) {
    return Design::table(analysis.problem, folder.write("sets.csv", text));
  };
  const Design design =
      table("My sets\r\n\r\nname;B.e;a.E\r\nfirst;1234,5;10000\r\n;;\r\nsecond;1000;3333\r\n");
  EXPECT_EQ(design.values(0, design.size()), (Eigen::Matrix2d{{10000, 3333}, {1234.5, 1000}}));
  EXPECT_NEAR(analysis.problem.parameters[1].value(design.genes(0, 1)), 1234.5, 1e-9);

  EXPECT_THAT([&] { table("a.E,b.E\n2000,2000\n2000,999\n"); },
              refused("sets.csv:3: the value 999 for b.E is outside"));
  EXPECT_THAT([&] { table("a.E,b.E\n2000,\n2000,2000\n"); },
              refused("sets.csv:2: has no value for b.E"));
  EXPECT_THAT([&] { table("a.E,b.E\ninf,2000\n"); }, refused("the value inf for a.E is outside"));
  EXPECT_THAT([&] { table("a.E\n2000\n"); }, refused("b.E"));
  EXPECT_THAT([&] { table("a.E,b.E,a.nu\n2000,2000,0.3\n"); },
              refused("a.nu, which the case fixes"));
  EXPECT_THAT([&] { table("a.E,b.E\n"); }, refused("sets.csv"));
  EXPECT_THAT([&] { Design::grid(analysis.problem, 100000); }, refused("the limit is"));
  EXPECT_THAT([&] { Design::grid(analysis.problem, 1); }, refused("needs 2 or more"));
  EXPECT_THAT(
      [&] {
        Design::sobol(two_bars({"material.a.E=1", "material.b.E=1"}).problem, 9);
      },
      refused("nothing to sweep"));
}

TEST(Sweep, SolvesThatFailAreNotPassedOffAsRows) {
  const Analysis analysis = block_analysis({"solver.max_iterations=1"});
  SweepResult result;
  rows_of(analysis, Design::sobol(analysis.problem, 4), *kernels::open_cpu(), result);
  EXPECT_FALSE(result.converged);
  EXPECT_THAT(result.influences, testing::IsEmpty());
}

}  // namespace
}  // namespace voxfit::test
