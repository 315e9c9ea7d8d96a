// The searches other than the default, posteriors and Pareto fronts.
#include "src/studies/fit.hpp"
#include "src/studies/solve.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

FitResult search(const Analysis& analysis) { return fit(analysis, *kernels::open_cpu()); }

void expect_optimum(const FitResult& found, const FitResult& optimum) {
  EXPECT_TRUE(found.converged) << testing::PrintToString(texts_of(found.warnings));
  for (Index j = 0; j < optimum.parameters.size(); ++j) {
    EXPECT_NEAR(found.parameters[j].value / optimum.parameters[j].value, 1, 0.002) << j;
    EXPECT_NEAR(found.parameters[j].std / optimum.parameters[j].std, 1, 0.02) << j;
  }
}

TEST(Search, EveryAlgorithmFindsTheOptimumWithoutThePolish) {
  const FitResult optimum = search(block_analysis());
  for (const std::string algorithm : {"ep", "cep", "ga"}) {
    for (int seed = 0; seed < 3; ++seed) {
      SCOPED_TRACE(algorithm);
      expect_optimum(search(block_analysis({fmt::format(
                         "search={{algorithm='{}',polish=false,seed={}}}", algorithm, seed)})),
                     optimum);
    }
  }
}

TEST(Search, EvolutionOnFullSolvesAloneFindsTheOptimum) {
  const std::string known_nu =
      "material={hard={label=1,E={min=1000,max=30000},nu=0.25},soft={label=2,E={min=100,max=30000},"
      "nu=0.35}}";
  const FitResult found =
      search(block_analysis({known_nu, "search={evaluation='full',polish=false,population=32}"}));
  expect_optimum(found, search(block_analysis({known_nu})));
  EXPECT_GT(found.full_solves, found.evaluations);
  EXPECT_LT(found.search.generations.size(), 1000) << "it did not stop on convergence";
  EXPECT_EQ(found.search.generations.back().evaluations, found.evaluations);
}

TEST_P(OnDevice, AFewGenerationsOfFullSolvesArePolishedToTheOptimum) {
  expect_optimum(
      fit(block_analysis({"search={evaluation='full',population=16,generations=1}"}), device()),
      search(block_analysis()));
}

TEST(Search, EvolutionThatIsCutShortSaysSo) {
  const FitResult result = search(
      block_analysis({"search={evaluation='full',polish=false,population=8,generations=2}"}));
  EXPECT_FALSE(result.converged);
  EXPECT_THAT(texts_of(result.warnings), Contains(HasSubstr("above the optimum")));
}

TEST(Pareto, TheFrontIsThatOfFullSolvesAndOfWeightedFits) {
  const Analysis analysis =
      block_analysis(with_rival_load({"search.algorithm='nsga2'", "solver.tolerance=1e-8"}));
  const FitResult result = search(analysis);
  EXPECT_TRUE(result.converged);
  ASSERT_GT(result.front.size(), 100);
  for (Index i = 0; i < result.front.size(); i += 25) {
    const ea::Individual& point = result.front[i];
    const SolveResult solved =
        solve(analysis, analysis.problem.parameters.materials(Eigen::Vector4d(point.genes.data())),
              *kernels::open_cpu());
    for (Index l = 0; l < 2; ++l)
      EXPECT_NEAR(point.objectives[l], solved.loads[l].misfit.chi2,
                  0.3 + 1e-4 * point.objectives[l]);
  }
  // Another sigma weighs the second load differently, and its optimum lies on the same front.
  const double span = result.front.back().objectives[0] - result.front[0].objectives[0];
  EXPECT_GT(span, 20);
  for (const double sigma : {0.3, 1.0, 100.0}) {
    std::vector<std::string> overrides = with_rival_load();
    overrides.push_back(fmt::format("load.shear.boundary.b.reaction.sigma={}", sigma));
    const FitResult weighted = search(block_analysis(overrides));
    double best = HUGE_VAL;
    for (const ea::Individual& point : result.front)
      best = std::min(best, point.objectives[0] + point.objectives[1] / (sigma * sigma));
    EXPECT_NEAR(best, weighted.loads[0].misfit.chi2 + weighted.loads[1].misfit.chi2, 0.01 * span)
        << sigma;
  }
}

TEST(Pareto, OneLoadGivesItsOptimum) {
  const FitResult result = search(block_analysis({"search.algorithm='nsga2'"}));
  expect_optimum(result, search(block_analysis()));
  ASSERT_EQ(result.front.size(), 1);
  EXPECT_NEAR(result.front[0].objectives.at(0), result.loads[0].misfit.chi2, 0.1);
}

TEST(Posterior, AgreesWithTheErrorBarsOfAWellPosedFit) {
  for (const std::string measured : {"{file='a',sigma=0.0001}", "{file='a'}"}) {
    const FitResult result =
        search(block_analysis({"search.samples=4000", "load.push.measured=" + measured}));
    EXPECT_TRUE(result.converged);
    EXPECT_THAT(texts_of(result.warnings), testing::IsEmpty());
    const Posterior& posterior = result.posterior.value();
    EXPECT_EQ(posterior.genes.cols(), 4000);
    EXPECT_GE(posterior.error.checks, 3);
    for (Index j = 0; j < 4; ++j) {
      const Marginal& marginal = posterior.marginals[j];
      const Estimate& estimate = result.parameters[j];
      EXPECT_NEAR((marginal.high - marginal.low) / (2 * 1.96 * estimate.std), 1, 0.06);
      EXPECT_NEAR(marginal.median, estimate.value, 0.15 * estimate.std);
      EXPECT_GT(marginal.effective_draws, 2000);
    }
  }
}

/// The 2.5, 50 and 97.5% points of each modulus of the two bars, by a grid over their closed form.
std::array<std::array<double, 3>, 2> grid_quantiles(
    const std::function<double(double, double)>& chi2) {
  constexpr Index steps = 1500;
  const auto modulus = [](Index i) {
    return std::pow(10, 3 + (static_cast<double>(i) + 0.5) / steps);
  };
  const Eigen::ArrayXXd density = Eigen::ArrayXXd::NullaryExpr(
      steps, steps, [&](Index a, Index b) { return std::exp(-chi2(modulus(a), modulus(b)) / 2); });
  std::array<std::array<double, 3>, 2> quantiles{};
  for (Index j = 0; j < 2; ++j) {
    Eigen::ArrayXd sums =
        j == 0 ? Eigen::ArrayXd(density.rowwise().sum()) : Eigen::ArrayXd(density.colwise().sum());
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
    for (Index q = 0; q < 3; ++q)
      quantiles[j][q] =
          modulus((sums < std::array{0.025, 0.5, 0.975}[q] * sums(steps - 1)).count());
  }
  return quantiles;
}

TEST(Posterior, AgreesWithAGridWhereOneForceLeavesACurvedRidge) {
  const FitResult result = search(
      two_bars({"search.samples=8000", "load.push.boundary.top.reaction={z=-14,sigma=0.14}"}));
  EXPECT_TRUE(result.converged) << testing::PrintToString(texts_of(result.warnings));
  EXPECT_FALSE(result.parameters[0].identifiable);
  EXPECT_THAT(texts_of(result.warnings),
              Contains(HasSubstr("posterior of b.E reaches the upper end")));
  const auto expected = grid_quantiles(
      [](double a, double b) { return std::pow((force_in_two_bars(a, b) + 14) / 0.14, 2); });
  for (Index j = 0; j < 2; ++j) {
    const Marginal& marginal = result.posterior.value().marginals[j];
    EXPECT_NEAR(marginal.low / expected[j][0], 1, 0.02);
    EXPECT_NEAR(marginal.median / expected[j][1], 1, 0.05);
    EXPECT_NEAR(marginal.high / expected[j][2], 1, 0.02);
  }
}

TEST(Posterior, HoldsBothBasinsWhereTheBarsCanChangePlaces) {
  // Side by side the moduli add, and in series their inverses do: two curves that cross twice.
  const Analysis analysis = two_bars(
      {"search.samples=4000", "load.push.boundary.top.reaction={z=-12,sigma=0.06}",
       "load.side.boundary.a={face='x-',displacement={x=0}}",
       "load.side.boundary.b={face='x+',displacement={x=-0.001},reaction={x=-40,sigma=0.2}}"});
  const FitResult result = search(analysis);
  EXPECT_TRUE(result.converged) << testing::PrintToString(texts_of(result.warnings));
  const Eigen::ArrayXXd genes = result.posterior.value().genes;
  const double share = (genes.row(0) > genes.row(1)).cast<double>().mean();
  EXPECT_NEAR(share, 0.5, 0.15);
  const auto expected = grid_quantiles([](double a, double b) {
    return std::pow((force_in_two_bars(a, b) + 12) / 0.06, 2) +
           std::pow((0.001 * (6 * a + 4 * b) - 40) / 0.2, 2);
  });
  for (Index j = 0; j < 2; ++j) {
    EXPECT_NEAR(result.posterior->marginals[j].low / expected[j][0], 1, 0.01);
    EXPECT_NEAR(result.posterior->marginals[j].high / expected[j][2], 1, 0.01);
  }
}

}  // namespace
}  // namespace voxfit::test
