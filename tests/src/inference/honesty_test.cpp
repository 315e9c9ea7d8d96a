// Fits of data that are as laboratories deliver them, and whether their error bars hold.
#include <Eigen/Geometry>
#include <numbers>

#include "src/experiment/probes.hpp"
#include "src/studies/fit.hpp"
#include "src/studies/solve.hpp"
#include "tests/support/cases.hpp"

namespace voxfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr const char* quick_search = "search={population=16,generations=5}";

FitResult fitted(const Analysis& analysis) {
  FitResult result = fit(analysis, *kernels::open_cpu(1));
  EXPECT_TRUE(result.converged);
  return result;
}

/// In reported standard errors.
Eigen::ArrayXd misses(const FitResult& result) {
  return Eigen::ArrayXd::NullaryExpr(result.parameters.size(), [&](Index j) {
    const Estimate& estimate = result.parameters[j];
    return (estimate.value - block_example().truth.at(estimate.name)) / estimate.std;
  });
}

Table moved_rigidly(Table table, double degrees) {
  const Eigen::Affine3d motion =
      Eigen::Translation3d(0.7, -0.4, 1.1) *
      Eigen::AngleAxisd(degrees * std::numbers::pi / 180, Eigen::Vector3d(1, -2, 2) / 3);
  for (Index row = 0; row < table.lines.size(); ++row) {
    const Eigen::Vector3d x = triple_at(table, row, 0);
    set_triple(table, row, 3, motion * (x + triple_at(table, row, 3)) - x);
  }
  return table;
}

struct Coverage {
  Eigen::Array4d covered = Eigen::Array4d::Zero();  ///< by the 95% intervals
  /// The mean of each parameter's squared misses, which is 1 where its error bars are right.
  Eigen::Array4d squared_misses = Eigen::Array4d::Zero();
  double warned = 0;

  /// The true error over the reported one, of all parameters together.
  double miss() const { return std::sqrt(squared_misses.mean()); }
};

/// The force gets noise too.
Coverage coverage_of(int draws, const std::function<Table(std::uint64_t)>& table,
                     const std::vector<std::string>& overrides) {
  Coverage coverage;
  Noise force(2, 12345);
  for (int draw = 0; draw < draws; ++draw) {
    std::vector<std::string> keys{quick_search, fmt::format("load.push.boundary.top.reaction.z={}",
                                                            block_truth().reaction + force.draw())};
    keys.insert(keys.end(), overrides.begin(), overrides.end());
    const FitResult result = fitted(block_with(table(draw), keys));
    coverage.covered += (misses(result).abs() < 1.96).cast<double>() / draws;
    coverage.squared_misses += misses(result).square() / draws;
    coverage.warned += result.warnings.empty() ? 0 : 1.0 / draws;
  }
  std::cout << "covered: " << coverage.covered.transpose()
            << "; rms of the misses: " << coverage.squared_misses.sqrt().transpose() << ", of all "
            << coverage.miss() << "; warned: " << coverage.warned << '\n';
  return coverage;
}

/// For 200 draws, in which chance moves the pooled miss by 0.03 and one parameter's by 0.05. Error
/// bars that are a fifth too narrow make it 1.25, and those a fifth too wide 0.83.
void expect_right_error_bars(const Coverage& coverage) {
  EXPECT_NEAR(coverage.miss(), 1, 0.1);
  EXPECT_LT((coverage.squared_misses.sqrt() - 1).abs().maxCoeff(), 0.15);
  EXPECT_NEAR(coverage.covered.mean(), 0.95, 0.025);
  EXPECT_GE(coverage.covered.minCoeff(), 0.9);
  EXPECT_LE(coverage.covered.maxCoeff(), 0.99);
  EXPECT_LE(coverage.warned, 0.02);
}

TEST(Honesty, IntervalsHoldTheTruthWhereTheNoiseIsWithheld) {
  const auto table = [](std::uint64_t seed) { return with_noise(block_truth().table, 1e-4, seed); };
  expect_right_error_bars(coverage_of(200, table, {"load.push.measured={file='a'}"}));
}

TEST(Honesty, OverlappingWindowsWidenTheIntervalsToMatch) {
  const std::vector<std::string> windows{"load.push.measured={file='a',window=2}"};
  const Analysis analysis = block_with(block_truth().table, windows);
  const Measurement& measurement = analysis.problem.experiments[0].observation->measurement();
  const fem::Field truth =
      solve(analysis, given_materials(analysis.spec, block_example().truth), *kernels::open_cpu(1))
          .loads[0]
          .displacements;
  // Noise in the image is averaged over each window, as the displacements are.
  const auto table = [&](std::uint64_t seed) {
    Noise noise(5e-4, seed);
    fem::Field noisy = truth;
    for (Index i = 0; i < 3 * analysis.problem.mesh().node_count(); ++i)
      noisy[i / 3][i % 3] += noise.draw();
    const Eigen::MatrixXd values = measurement.sample(analysis.problem.mesh(), noisy);
    Table windowed = block_truth().table;
    for (Index row = 0; row < measurement.size(); ++row)
      set_triple(windowed, row, 3, values.col(row));
    return windowed;
  };
  expect_right_error_bars(coverage_of(200, table, windows));
}

TEST(Honesty, ARobustLossShrugsOffAClusterOfWildPoints) {
  Table table = with_noise(block_truth().table, 1e-4, 5);
  std::vector<Index> rows(table.lines.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::sort(rows, {}, [&](Index row) {
    return (triple_at(table, row, 0) - Eigen::Vector3d(5, 2, 8)).norm();
  });
  Noise scatter(0.01, 6);
  for (Index i = 0; i < rows.size() * 7 / 100; ++i) {
    set_triple(table, rows[i], 3,
               triple_at(table, rows[i], 3) +
                   Eigen::Vector3d(0.03 + scatter.draw(), -0.02, 0.05 + scatter.draw()));
  }
  const auto worst_error = [&](const std::string& keys) {
    const FitResult result =
        fitted(block_with(moved_rigidly(table, 2), {"load.push.measured={file='a'," + keys + "}"}));
    double worst = 0;
    for (const Estimate& estimate : result.parameters)
      worst =
          std::max(worst, std::abs(estimate.value / block_example().truth.at(estimate.name) - 1));
    std::cout << keys << ": off by " << 100 * worst << "%\n";
    return worst;
  };
  EXPECT_LT(worst_error("loss='cauchy'"), 0.01);
  EXPECT_LT(worst_error("loss='cauchy',sigma=0.0001"), 0.01);
  EXPECT_LT(worst_error("loss='huber'"), 0.03);
  EXPECT_GT(worst_error("loss='squared'"), 0.2);
}

TEST(Honesty, ARobustLossCostsLittleOnCleanData) {
  const Table table = with_noise(block_truth().table, 1e-4, 7);
  const FitResult squared = fitted(block_with(table, {"load.push.measured={file='a'}"}));
  for (const std::string loss : {"huber", "cauchy"}) {
    const FitResult robust =
        fitted(block_with(table, {"load.push.measured={file='a',loss='" + loss + "'}"}));
    EXPECT_LT((misses(robust) - misses(squared)).abs().maxCoeff(), 0.7) << loss;
    EXPECT_NEAR(robust.parameters[1].std / squared.parameters[1].std, 1.05, 0.1) << loss;
    EXPECT_THAT(texts_of(robust.warnings), testing::IsEmpty());
  }
}

TEST(Honesty, ARotationOfSomeDegreesChangesNothing) {
  const Table table = with_noise(block_truth().table, 1e-4, 8);
  const FitResult still = fitted(block_with(table));
  for (const double degrees : {3, 15}) {
    const FitResult turned = fitted(block_with(moved_rigidly(table, degrees)));
    EXPECT_LT((misses(turned) - misses(still)).abs().maxCoeff(), 0.15) << degrees;
    EXPECT_NEAR(turned.loads[0].misfit.chi2, still.loads[0].misfit.chi2, 0.2) << degrees;
  }
}

TEST(Honesty, OneMaterialForTwoIsWarnedOf) {
  const std::string one = "material={m={grey=[1,2],E={min=100,max=30000},nu=0.3}}";
  const Table table = with_noise(block_truth().table, 1e-4, 9);
  for (const char* measured :
       {"load.push.measured={file='a',sigma=0.0001}", "load.push.measured={file='a'}"}) {
    const FitResult result = fitted(block_with(table, {one, measured}));
    EXPECT_THAT(texts_of(result.warnings), Contains(HasSubstr("chi2 is far above the noise")));
    EXPECT_THAT(texts_of(result.warnings), Contains(HasSubstr("have structure")));
  }
}

TEST(Honesty, AHalfIsTheFitOfItsOwnPoints) {
  const Table table = with_noise(block_truth().table, 1e-4, 10);
  const FitResult whole = fitted(block_with(table));
  ASSERT_EQ(whole.halves.size(), 3);
  const Halves& halves = whole.halves[1];
  ASSERT_EQ(halves.axis, 1);
  Table part = table;
  for (double& y : part.columns[1]) y = y < halves.cut ? std::nan("") : y;
  const FitResult alone = fitted(block_with(part));
  for (Index j = 0; j < 4; ++j) {
    EXPECT_NEAR(halves.sides[1][j].value, alone.parameters[j].value,
                0.15 * alone.parameters[j].std);
    EXPECT_NEAR(halves.sides[1][j].std, alone.parameters[j].std, 0.03 * alone.parameters[j].std);
    EXPECT_GE(whole.parameters[j].spread,
              std::abs(halves.sides[1][j].value - halves.sides[0][j].value) / 2);
  }
}

/// The middle of the block, driven by its measurements alone.
std::vector<std::string> cropped_and_driven() {
  return {"image.crop={start=[0,0,2],size=[10,8,8]}",
          "load.push.boundary.bottom.displacement=measured",
          "load.push.boundary.top.displacement=measured"};
}

TEST(MeasuredBoundaries, IntervalsKnowOfTheNoiseInThem) {
  const auto table = [](std::uint64_t seed) {
    return moved_rigidly(with_noise(block_truth().table, 1e-4, seed), seed % 2 == 0 ? 0 : 3);
  };
  const Coverage coverage = coverage_of(60, table, cropped_and_driven());
  // The boundaries' prior is wider than their true error on purpose, so on these draws the misses
  // are only 0.68 of the error bars. Bars a fifth narrower make that 0.86, and a fifth wider 0.57.
  EXPECT_NEAR(coverage.miss(), 0.68, 0.07);
  EXPECT_LT(coverage.squared_misses.sqrt().maxCoeff(), 1.05);
  EXPECT_GE(coverage.covered.minCoeff(), 0.93);
  EXPECT_LE(coverage.warned, 0.05);
  const FitResult result = fitted(block_with(table(1), cropped_and_driven()));
  for (const Estimate& estimate : result.parameters)
    EXPECT_LT(estimate.std, 0.1 * estimate.value) << estimate.name;
}

TEST(MeasuredBoundaries, OneOfThemMayStandBesideAClampAfterARigidMotion) {
  const Table table = moved_rigidly(with_noise(block_truth().table, 1e-4, 11), 2);
  const FitResult result =
      fitted(block_with(table, {"image.crop={start=[0,0,0],size=[10,8,10]}",
                                "load.push.boundary.top.displacement=measured"}));
  EXPECT_LT(misses(result).abs().maxCoeff(), 3);
  EXPECT_LT(result.parameters[0].std, 0.03 * 9000);
}

TEST(MeasuredBoundaries, ASurfaceFieldDrivesAPlateInItsPlane) {
  const Image plate = make_image({20, 10, 2}, {1, 1, 1}, [](Index, Index, Index) { return 1; });
  Table table{std::vector<std::vector<double>>(6), std::vector<std::size_t>(200)};
  for (int i = 0; i < 200; ++i) {
    const std::div_t at = std::div(i, 20);
    table.columns[0].push_back(at.rem);
    table.columns[1].push_back(at.quot);
    table.columns[3].push_back(0.01 + 1e-3 * at.rem);
    table.columns[4].push_back(-0.3e-3 * at.quot);
  }
  const std::string load = R"(load.a.boundary.left = { face = "x-", displacement = "measured" }
load.a.boundary.right = { face = "x+", displacement = "measured", reaction = { x = 40, sigma = 0.01 } }
load.a.measured = { file = "a", surface = "z+", sigma = 1e-6 })";
  const Analysis analysis = plain_analysis(
      plate, load, {"material.m.E={min=100,max=1e4}", "material.m.nu={min=0,max=0.45}"}, table);
  EXPECT_FALSE(analysis.problem.experiments[0].boundaries[0].displacement[2]);
  const FitResult result = fitted(analysis);
  EXPECT_NEAR(result.parameters[0].value, 40 / (20 * 1e-3), 1);
  EXPECT_NEAR(result.parameters[1].value, 0.3, 1e-3);
  EXPECT_THAT(
      [&] {
        plain_analysis(plate, load, {"load.a.boundary.left.displacement={z='measured'}"}, table);
      },
      refused("no displacement along z"));
  EXPECT_THAT([&] { plain_analysis(plate, load.substr(0, load.rfind('\n'))); },
              refused("the load has no measurements"));
}

}  // namespace
}  // namespace voxfit::test
