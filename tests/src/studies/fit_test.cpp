#include "src/studies/fit.hpp"

#include <Eigen/LU>

#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

FitResult fit_on_cpu(const Analysis& analysis, int threads = 0) {
  return fit(analysis, *kernels::open_cpu(threads));
}

double chi2_of(const Analysis& analysis, const FitResult& result) {
  return total_misfit(analysis.problem.experiments, result).chi2;
}

void expect_truth(const FitResult& result, const std::map<std::string, double>& truth) {
  EXPECT_TRUE(result.converged);
  for (const Estimate& estimate : result.parameters) {
    EXPECT_NEAR(estimate.value, truth.at(estimate.name), 4 * estimate.std) << estimate.name;
    EXPECT_LT(estimate.std, 0.03 * estimate.value) << estimate.name;
    EXPECT_TRUE(estimate.identifiable && !estimate.at_bound) << estimate.name;
  }
}

TEST_P(OnDevice, FitsFourParametersOfABlock) {
  const FitResult result =
      fit(block_analysis({"search.population=32", "search.generations=15"}), device());
  expect_truth(result, block_example().truth);
  EXPECT_THAT(texts_of(result.warnings), testing::IsEmpty());
}

TEST_P(OnDevice, FitsAPlatenByEvolutionAlone) {
  const std::string platen = "load.push.boundary.top.displacement={z='platen'}";
  const FitResult polished = fit(block_analysis({platen}), *kernels::open_cpu());
  expect_truth(polished, block_example().truth);
  const FitResult evolved =
      fit(block_analysis({platen, "search={population=32,polish=false}",
                          fmt::format("material.hard.nu={}", polished.parameters[1].value),
                          fmt::format("material.soft.nu={}", polished.parameters[3].value)}),
          device());
  for (Index j = 0; j < 2; ++j) {
    const Estimate& expected = polished.parameters[2 * j];
    EXPECT_NEAR(evolved.parameters[j].value, expected.value, 0.5 * expected.std);
  }
}

TEST(Fit, ErrorBarsAreThoseOfFiniteDifferencesOfFullSolves) {
  const Analysis analysis = block_analysis({"solver.tolerance=1e-10"});
  const auto cpu = kernels::open_cpu();
  const FitResult result = fit(analysis, *cpu);
  const auto residuals_at = [&](Index parameter, double change) {
    std::vector<Material> materials = result.materials;
    materials[parameter / 2].values[parameter % 2 == 0 ? Material::modulus : Material::poisson] +=
        change;
    const LoadSolution solution = solve(analysis, materials, *cpu).loads[0];
    Eigen::VectorXd residuals(solution.misfit.residuals.size() + 1);
    residuals << solution.misfit.residuals / 1e-4,
        (solution.reactions[1][2] - analysis.problem.experiments[0].reactions[0].value) / 2;
    return residuals;
  };
  const Eigen::VectorXd residuals = residuals_at(0, 0);
  EXPECT_NEAR(chi2_of(analysis, result), residuals.squaredNorm(), 0.1);
  Eigen::MatrixXd jacobian(residuals.size(), 4);
  for (Index j = 0; j < 4; ++j) {
    // In units of the reported error, so that the covariance should have ones on its diagonal.
    jacobian.col(j) = (residuals_at(j, result.parameters[j].std / 2) -
                       residuals_at(j, -result.parameters[j].std / 2));
  }
  const Eigen::Matrix4d covariance = Eigen::Matrix4d(jacobian.transpose() * jacobian).inverse();
  EXPECT_LT((covariance.diagonal().array().sqrt() - 1).abs().maxCoeff(), 0.01);
  EXPECT_LT((covariance - result.correlations).cwiseAbs().maxCoeff(), 0.02);
  EXPECT_LT((covariance * jacobian.transpose() * residuals).cwiseAbs().maxCoeff(), 0.15)
      << "not the optimum";
}

TEST(Fit, TheNailedFractureIsFoundInFewSolvesFromAnySeed) {
  const Example& example = find_example("nailed-fracture");
  const VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu());
  Analysis analysis = set_up(experiment.spec, experiment.inputs);
  std::vector<double> chi2s;
  for (analysis.spec.search.seed = 0; analysis.spec.search.seed < 5; ++analysis.spec.search.seed) {
    const FitResult result = fit_on_cpu(analysis);
    EXPECT_EQ(result.parameters.size(), 8);
    expect_truth(result, example.truth);
    EXPECT_LE(result.full_solves, 40);
    chi2s.push_back(chi2_of(analysis, result));
  }
  EXPECT_LT(std::ranges::max(chi2s) - std::ranges::min(chi2s), 1);
}

TEST(Fit, EqualSeedsGiveEqualBitsOnOneAndTwoThreads) {
  const VirtualExperiment experiment =
      run_experiment(find_example("trabecular"), *kernels::open_cpu());
  const Analysis analysis = set_up(experiment.spec, experiment.inputs);
  const FitResult one = fit_on_cpu(analysis, 1);
  const FitResult two = fit_on_cpu(analysis, 2);
  expect_truth(one, find_example("trabecular").truth);
  EXPECT_EQ(one.materials, two.materials);
  EXPECT_EQ(one.parameters[0].std, two.parameters[0].std);
  EXPECT_EQ(one.search.population, two.search.population);
}

TEST(Fit, AnUnknownSigmaIsEstimatedAndAGivenOneBelieved) {
  const FitResult given = fit_on_cpu(block_analysis());
  const FitResult estimated = fit_on_cpu(block_analysis({"load.push.measured={file='a'}"}));
  EXPECT_NEAR(estimated.loads[0].misfit.sigma[0], 1e-4, 0.07e-4);
  EXPECT_NEAR(estimated.parameters[1].std / given.parameters[1].std, 1, 0.07);
  const FitResult understated = fit_on_cpu(block_analysis({"load.push.measured.sigma=0.00005"}));
  EXPECT_NEAR(understated.parameters[1].std / given.parameters[1].std, 0.5, 0.01);
  EXPECT_THAT(texts_of(understated.warnings), Contains(HasSubstr("times the given sigma")));
}

TEST(Fit, NoiseFreeDataConverge) {
  Example example = block_example();
  example.text.replace(example.text.find("0.0001"), 6, "1e-15");
  VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu());
  experiment.spec.loads[0].measured->sigma.reset();
  const FitResult result = fit_on_cpu(set_up(experiment.spec, experiment.inputs));
  EXPECT_TRUE(result.converged);
  EXPECT_NEAR(result.parameters[1].value, 0.25, 1e-6);
}

TEST(Fit, WithoutAForceOnlyTheRatioIsFixed) {
  const FitResult result =
      fit_on_cpu(block_analysis({"load.push.boundary.top={face='z+',displacement={z=-0.05}}"}));
  EXPECT_TRUE(result.converged);
  EXPECT_FALSE(result.parameters[0].identifiable || result.parameters[2].identifiable);
  EXPECT_TRUE(result.parameters[1].identifiable && result.parameters[3].identifiable);
  ASSERT_EQ(result.combinations.size(), 1);
  EXPECT_EQ(result.combinations[0].name, "hard.E/soft.E");
  EXPECT_NEAR(result.combinations[0].value, 6, 4 * result.combinations[0].std);
  EXPECT_THAT(texts_of(result.warnings), Contains(HasSubstr("scale of the moduli open")));
  EXPECT_THAT(texts_of(result.warnings), Contains(HasSubstr("hard.E and soft.E rise together")));
  EXPECT_GT(result.correlations(0, 2), 0.999);
  EXPECT_FALSE(result.loads[0].measures.value().stiffness);
}

TEST(Fit, AReactionAloneFixesOneModulusAndNotTwo) {
  const std::string unmeasured =
      "load.push={boundary={a={face='z-',displacement={z=0}},"
      "b={face='z+',displacement={z=-0.05},reaction={z=-500,sigma=5}}}}";
  const Analysis analysis =
      block_analysis({unmeasured, "material={m={grey=[1,2],E={min=10,max=1e5},nu=0.3}}"});
  const FitResult result = fit_on_cpu(analysis);
  EXPECT_NEAR(result.loads[0].reactions[1][2], -500, 0.5);
  EXPECT_NEAR(result.parameters[0].std / result.parameters[0].value, 0.01, 1e-4);
  const FitResult open =
      fit_on_cpu(block_analysis({unmeasured, "material.hard.nu=0.3", "material.soft.nu=0.3"}));
  EXPECT_TRUE(open.converged);
  EXPECT_FALSE(open.parameters[0].identifiable || open.parameters[1].identifiable);
}

TEST(Fit, AnOptimumBeyondARangeEndsOnItsBound) {
  const FitResult result = fit_on_cpu(block_analysis({"material.soft.nu={min=0.1,max=0.3}"}));
  EXPECT_TRUE(result.converged);
  EXPECT_EQ(result.parameters[3].value, 0.3);
  EXPECT_TRUE(result.parameters[3].at_bound);
  EXPECT_THAT(texts_of(result.warnings), Contains(HasSubstr("soft.nu ended at the upper end")));
}

TEST(Fit, RangesOfSixDecadesAndEvolutionAloneFindTheSameOptimum) {
  const Analysis analysis = block_analysis();
  const double best = chi2_of(analysis, fit_on_cpu(analysis));
  const Analysis wide =
      block_analysis({"material.hard.E={min=1,max=1e6}", "material.soft.E={min=1,max=1e6}"});
  EXPECT_NEAR(chi2_of(wide, fit_on_cpu(wide)), best, 0.2);
  const Analysis unpolished = block_analysis({"search={polish=false,generations=1000}"});
  EXPECT_NEAR(chi2_of(unpolished, fit_on_cpu(unpolished)), best, 1);
}

TEST(Fit, ALoadWithoutMeasurementsIsSolvedOnceAtTheEnd) {
  const FitResult result =
      fit_on_cpu(block_analysis({"load.extra.boundary.a={face='x-',displacement={x=0,y=0,z=0}}",
                                 "load.extra.boundary.b={face='x+',force=[7,0,0]}"}));
  EXPECT_EQ(result.full_solves, fit_on_cpu(block_analysis()).full_solves + 1);
  EXPECT_NEAR(result.loads[0].reactions[0][0], -7, 1e-4);
}

TEST(Fit, IsRefusedOnlyWhereNothingCanBeFixed) {
  const std::string no_force = "load.push.boundary.top={face='z+',displacement={z=-0.05}}";
  EXPECT_THAT(
      [&] {
        require_fittable(
            block_analysis({no_force, "material={m={grey=[1,2],E={min=1,max=9},nu=0.3}}"}).problem);
      },
      refused("E cannot be found"));
  EXPECT_NO_THROW(require_fittable(
      block_analysis({no_force, "material={m={grey=[1,2],E={min=1,max=9},nu={min=0,max=0.4}}}"})
          .problem));
  EXPECT_THAT(
      [&] { require_fittable(block_analysis({"material={m={grey=[1,2],E=1,nu=0.3}}"}).problem); },
      refused("nothing to fit"));
}

}  // namespace
}  // namespace voxfit::test
