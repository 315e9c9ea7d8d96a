// Density laws, and what is reported of a specimen.
#include "src/experiment/probes.hpp"
#include "src/problem/full_problem.hpp"
#include "src/studies/fit.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

constexpr const char* sliding_platens = R"(
load.a.boundary.bottom = { face = "z-", displacement = { z = 0 } }
load.a.boundary.top = { face = "z+", displacement = { z = -0.04 } }
)";

constexpr const char* open_law =
    "material.m.E={a={min=500,max=30000},b={min=1,max=3},"
    "c={min=-200,max=500},floor={min=50,max=1500}}";

LoadSolution solved(const Model& model) {
  return solve(model, given_materials(model.spec, {}), *kernels::open_cpu(1)).loads[0];
}

TEST(DensityLaw, LayersAreSpringsInSeries) {
  const std::array greys{10, 60, 110, 250};
  const Image layers = make_image({2, 2, 8}, {1, 1, 0.5}, [&](Index, Index, Index z) {
    return greys[z / 2] + (z % 2 == 0 ? -5 : 5);
  });
  const Model model = plain_model(layers, sliding_platens,
                                  {"material.m={grey=[1,255],nu=0,density={slope=0.01,intercept=-0."
                                   "2},E={a=900,b=1.5,c=-20,floor=50}}",
                                   "image.coarsen=2"});
  double compliance = 0;
  for (const int grey : greys)
    compliance +=
        1 / std::max(900 * std::pow(std::max(0.01 * grey - 0.2, 0.0), 1.5) - 20, 50.0) / 4;
  EXPECT_NEAR(solved(model).reactions[1][2], -0.04 / compliance, 1e-4);
  EXPECT_THAT([&] { plain_model(layers, sliding_platens, {"material.m.E={a=1,c=-20}"}); },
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
  const Model truth = plain_model(
      graded_block(), sliding_platens,
      {density, "material.m.E={a=5000,b=1.7,c=100,floor=600}", "solver.tolerance=1e-9"});
  EXPECT_GT(truth.phases.size(), 600);
  const LoadSolution solution = solved(truth);
  Noise noise(2e-5, 1);
  const Model model = plain_model(
      graded_block(), sliding_platens,
      {density, open_law, "search={population=32,generations=10}",
       fmt::format("load.a.boundary.top.reaction={{z={},sigma=0.5}}", solution.reactions[1][2]),
       "load.a.measured={file='a',sigma=2e-5}"},
      probe(truth, solution.displacements, grid_probes(truth, 1), noise));
  EXPECT_LE(model.phases.size(), 256);
  const Result result = fit(model, device());
  EXPECT_TRUE(result.converged);
  const std::vector<std::pair<std::string, double>> expected{
      {"m.E.a", 5000}, {"m.E.b", 1.7}, {"m.E.c", 100}, {"m.E.floor", 600}};
  for (Index j = 0; j < 4; ++j) {
    EXPECT_EQ(result.parameters[j].name, expected[j].first);
    EXPECT_NEAR(result.parameters[j].value, expected[j].second, 3.5 * result.parameters[j].std);
    EXPECT_LT(result.parameters[j].std, 0.1 * expected[j].second);
  }
}

TEST(DensityLaw, RatesAreThoseOfFiniteDifferences) {
  const Model model =
      plain_model(graded_block(), sliding_platens,
                  {"material.m.density={slope=0.005}", "material.m.nu={min=0,max=0.4}", open_law});
  const Genes genes = Genes::Constant(5, 0.45);
  const auto constants = [&](const Genes& at) {
    return fem::term_constants(lame_of(model.parameters.materials(at), model.phases));
  };
  for (Index gene = 0; gene < 5; ++gene) {
    const Genes step = 1e-7 * Genes::Unit(5, gene);
    const Eigen::VectorXd expected = (constants(genes + step) - constants(genes - step)) / 2e-7;
    EXPECT_LT(
        (fem::term_constants(model.parameters.rates(genes, gene, model.phases)) - expected).norm(),
        1e-6 * expected.norm())
        << gene;
  }
}

TEST(SpecimenMeasures, ColumnsSideBySideHaveTheirClosedForms) {
  // Five columns of 1 x 1 x 4 mm, in a box of six, with some air beside it.
  const Image columns = make_image({4, 2, 8}, {1, 1, 0.5}, [](Index x, Index y, Index) {
    return x == 0 ? 1 : x + y < 3 ? 2 : 0;
  });
  const std::string materials = "material={a={label=1,E=6000,nu=0.3},b={label=2,E=1000,nu=0.3}}";
  const Model model = plain_model(columns, sliding_platens, {materials});
  const SpecimenMeasures measures = solved(model).measures.value();
  EXPECT_NEAR(measures.stiffness.value(), 15000.0 / 4, 0.1);
  EXPECT_NEAR(measures.apparent_modulus.value(), 15000.0 / 6, 0.1);
  EXPECT_NEAR(measures.failure_load.value(), 15000 * 0.007, 0.01);
  EXPECT_NEAR(measures.shares[0].mean, 0.8, 1e-4);
  EXPECT_NEAR(measures.shares[1].upper, 0.2, 1e-4);
  EXPECT_EQ(volume_fraction(model, model.mesh.element_count()), 5.0 / 6);
}

TEST(SpecimenMeasures, ATwistHasNoStiffness) {
  const Image bar = make_image({4, 4, 10}, {1, 1, 1}, [](Index, Index, Index) { return 1; });
  Table twist{std::vector<std::vector<double>>(6, std::vector<double>(160)),
              std::vector<std::size_t>(160)};
  for (Index row = 0; row < 160; ++row) {
    const Eigen::Vector3d x = Eigen::Vector3<Index>(row % 4, row / 4 % 4, row / 16).cast<double>();
    set_triple(twist, row, 0, x);
    set_triple(twist, row, 3, 1e-3 * (x.z() + 1) * Eigen::Vector3d(1.5 - x.y(), x.x() - 1.5, 0));
  }
  const Model model = plain_model(bar, R"(
load.a.boundary.bottom = { face = "z-", displacement = "measured" }
load.a.boundary.top = { face = "z+", displacement = "measured" }
load.a.measured.file = "a")",
                                  {}, twist);
  EXPECT_FALSE(solved(model).measures);
}

TEST(SpecimenMeasures, TheFailureLoadFollowsItsSettingsUnderAForceToo) {
  const Image layers =
      make_image({2, 2, 10}, {1, 1, 1}, [](Index, Index, Index z) { return z == 4 ? 2 : 1; });
  const auto failure_load = [&](const std::string& settings) {
    return solved(plain_model(layers, sliding_platens,
                              {"material={a={label=1,E=6000,nu=0},b={label=2,E=1000,nu=0}}",
                               "load.a.boundary.top={face='z+',force=[0,0,3]}",
                               "load.a.failure=" + settings}))
        .measures->failure_load.value();
  };
  EXPECT_NEAR(failure_load("{strain=0.01}"), 4 * 1000 * 0.01, 1e-2);
  EXPECT_NEAR(failure_load("{fraction=0.2}"), 4 * 6000 * 0.007, 1e-2);
  EXPECT_NEAR(failure_load("{materials=['a']}"), 4 * 6000 * 0.007, 1e-2);
}

}  // namespace
}  // namespace voxfit::test
