// Moduli that follow the density.
#include "src/experiment/probes.hpp"
#include "src/problem/enrichment.hpp"
#include "src/studies/fit.hpp"
#include "src/studies/solve.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

constexpr const char* open_law =
    "material.m.E={a={min=500,max=30000},b={min=1,max=3},"
    "c={min=-200,max=500},floor={min=50,max=1500}}";

TEST(DensityLaw, LayersAreSpringsInSeries) {
  const std::array greys{10, 60, 110, 250};
  const Image layers = make_image({2, 2, 8}, {1, 1, 0.5}, [&](Index, Index, Index z) {
    return greys[z / 2] + (z % 2 == 0 ? -5 : 5);
  });
  const Analysis analysis =
      plain_analysis(layers, sliding_platens,
                     {"material.m={grey=[1,255],nu=0,density={slope=0.01,intercept=-0."
                      "2},E={a=900,b=1.5,c=-20,floor=50}}",
                      "image.coarsen=2"});
  double compliance = 0;
  for (const int grey : greys)
    compliance +=
        1 / std::max(900 * std::pow(std::max(0.01 * grey - 0.2, 0.0), 1.5) - 20, 50.0) / 4;
  EXPECT_NEAR(solved(analysis).reactions[1][2], -0.04 / compliance, 1e-4);
  EXPECT_THAT([&] { plain_analysis(layers, sliding_platens, {"material.m.E={a=1,c=-20}"}); },
              refused("give it a 'floor'"));
}

/// Every voxel has a grey value of its own, so a fit must bin them.
Image graded_block() {
  std::vector<float> greys;
  for (int i = 0; i < 8 * 8 * 10; ++i) {
    const std::div_t at = std::div(i, 64);
    greys.push_back(static_cast<float>(120 + 70 * std::sin(0.6 * at.quot + 0.4 * (at.rem % 8)) +
                                       45 * std::sin(0.11 * at.rem) + 1e-3 * i));
  }
  return {.size = {8, 8, 10}, .spacing = Point{1, 1, 1}, .voxels = greys};
}

TEST_P(OnDevice, EveryCoefficientOfADensityLawIsFitted) {
  const std::string density = "material.m.density={slope=0.005}";
  const Analysis truth = plain_analysis(
      graded_block(), sliding_platens,
      {density, "material.m.E={a=5000,b=1.7,c=100,floor=600}", "solver.tolerance=1e-9"});
  EXPECT_GT(truth.problem.specimen->phases.size(), 600);
  const LoadSolution solution = solved(truth);
  Noise noise(2e-5, 1);
  const Analysis analysis = plain_analysis(
      graded_block(), sliding_platens,
      {density, open_law, "search={population=32,generations=10}",
       fmt::format("load.a.boundary.top.reaction={{z={},sigma=0.5}}", solution.reactions[1][2]),
       "load.a.measured={file='a',sigma=2e-5}"},
      probe(*truth.problem.specimen, solution.displacements,
            grid_probes(*truth.problem.specimen, 1), noise));
  EXPECT_LE(analysis.problem.specimen->phases.size(), 256);
  const FitResult result = fit(analysis, device());
  EXPECT_TRUE(result.converged);
  const std::vector<std::pair<std::string, double>> expected{
      {"m.E.a", 5000}, {"m.E.b", 1.7}, {"m.E.c", 100}, {"m.E.floor", 600}};
  for (Index j = 0; j < 4; ++j) {
    EXPECT_EQ(result.parameters[j].name, expected[j].first);
    EXPECT_NEAR(result.parameters[j].value, expected[j].second, 3.5 * result.parameters[j].std);
    EXPECT_LT(result.parameters[j].std, 0.1 * expected[j].second);
  }
}

TEST_P(OnDevice, APopulationFollowsTheLawWithAFixedOrAFittedPoissonRatio) {
  for (const char* poisson : {"material.m.nu=0.3", "material.m.nu={min=0,max=0.4}"}) {
    // The darkest voxels have no density at all.
    const Analysis analysis =
        plain_analysis(graded_block(), sliding_platens,
                       {"material.m.density={slope=0.005,intercept=-0.2}", open_law, poisson,
                        "load.a.boundary.top.reaction={z=-100,sigma=0.5}"});
    const Index genes = analysis.problem.parameters.size();
    FullProblem full(analysis.problem, device());
    ReducedProblem reduced(full);
    BasisEnrichment enrichment(reduced);
    for (const double gene : {0.2, 0.8})
      enrichment.solve(Genes::Constant(genes, gene), Effort::exact);
    ea::Population population(device(), genes, {.size = 21});
    population.evolve(reduced.objective(), 1);
    for (const ea::Individual& individual : population.download()) {
      const double on_host = reduced.deviance(Genes(Genes::Map(individual.genes.data(), genes)));
      EXPECT_NEAR(individual.fitness, on_host, 1e-8 * on_host) << poisson;
    }
  }
}

TEST(DensityLaw, RatesAreThoseOfFiniteDifferences) {
  const Analysis analysis = plain_analysis(
      graded_block(), sliding_platens,
      {"material.m.density={slope=0.005}", "material.m.nu={min=0,max=0.4}", open_law});
  const Genes genes = Genes::Constant(5, 0.45);
  const auto constants = [&](const Genes& at) {
    return analysis.problem.specimen->constants(analysis.problem.parameters.materials(at));
  };
  for (Index gene = 0; gene < 5; ++gene) {
    const Genes step = 1e-7 * Genes::Unit(5, gene);
    const Eigen::VectorXd expected = (constants(genes + step) - constants(genes - step)) / 2e-7;
    EXPECT_LT(
        (analysis.problem.parameters.rates(genes, gene, *analysis.problem.specimen) - expected)
            .norm(),
        1e-6 * expected.norm())
        << gene;
  }
}

}  // namespace
}  // namespace voxfit::test
