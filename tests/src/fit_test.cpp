#include "src/studies/fit.hpp"

#include <Eigen/LU>

#include "src/app/devices.hpp"
#include "src/app/self_check.hpp"
#include "src/problem/enrichment.hpp"
#include "src/problem/reduced_batch.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

using Effort = Enrichment::Effort;
using testing::Contains;
using testing::HasSubstr;

Result fit_on_cpu(const Model& model, int threads = 0) {
  return fit(model, *kernels::open_cpu(threads));
}

double chi2_of(const Model& model, const Result& result) {
  return total_misfit(model, result).chi2;
}

void expect_truth(const Result& result, const std::map<std::string, double>& truth) {
  EXPECT_TRUE(result.converged);
  for (const Estimate& estimate : result.parameters) {
    EXPECT_NEAR(estimate.value, truth.at(estimate.name), 4 * estimate.std) << estimate.name;
    EXPECT_LT(estimate.std, 0.03 * estimate.value) << estimate.name;
    EXPECT_TRUE(estimate.identifiable && !estimate.at_bound) << estimate.name;
  }
}

/// The block under a second load too, with an unknown sigma: every branch of the misfit.
Model two_load_model() {
  return block_model(
      {"load.shear.boundary.a={face='x-',displacement={x=0,y=0,z=0},reaction={y=-3,z=1,sigma=1}}",
       "load.shear.boundary.b={face='z+',force=[0,4,0]}", "load.shear.measured.file='b'"});
}

TEST_P(OnDevice, TheReducedModelIsExactWhereItWasSolved) {
  const Model model = two_load_model();
  FullModel full(model, device());
  Surrogate surrogate(model, device());
  Enrichment enrichment(model, full, surrogate);
  std::vector<Trial> trials;
  for (const double gene : {0.5, 0.1, 0.9}) {
    enrichment.solve_at(Eigen::Vector4d(gene, 0.3, 0.6, 1 - gene), Effort::rough);
    trials.push_back(enrichment.solve_at(Eigen::Vector4d(gene, 0.3, 0.6, 1 - gene), Effort::exact));
  }
  for (const Trial& trial : trials)
    EXPECT_NEAR(surrogate.deviance(trial.genes), surrogate.deviance(trial.loads), chi2_tolerance);

  ea::Population population(device(), 4, {.size = 37});
  population.evolve(reduced_objective(surrogate, device()), 1);
  for (const ea::Individual& individual : population.download()) {
    const double on_host = surrogate.deviance(Eigen::Vector4d(individual.genes.data()));
    EXPECT_NEAR(individual.fitness, on_host, 1e-8 * std::abs(on_host));
  }
}

TEST_P(OnDevice, FitsFourParametersOfABlock) {
  const Result result =
      fit(block_model({"search.population=32", "search.generations=15"}), device());
  expect_truth(result, block_example().truth);
  EXPECT_THAT(result.warnings, testing::IsEmpty());
}

TEST_P(OnDevice, PassesTheSelfCheck) { EXPECT_NO_THROW(self_check(device())); }

TEST(Fit, ErrorBarsAreThoseOfFiniteDifferencesOfFullSolves) {
  const Model model = block_model({"solver.tolerance=1e-10"});
  const auto cpu = kernels::open_cpu();
  const Result result = fit(model, *cpu);
  const auto residuals_at = [&](Index parameter, double change) {
    std::vector<Material> materials = result.materials;
    (parameter % 2 == 0 ? materials[parameter / 2].modulus : materials[parameter / 2].poisson) +=
        change;
    const LoadSolution solution = solve(model, materials, *cpu).loads[0];
    Eigen::VectorXd residuals(solution.misfit.residuals.size() + 1);
    residuals << solution.misfit.residuals / 1e-4,
        (solution.reactions[1][2] - model.loads[0].comparison.reactions()[0].value) / 2;
    return residuals;
  };
  const Eigen::VectorXd residuals = residuals_at(0, 0);
  EXPECT_NEAR(chi2_of(model, result), residuals.squaredNorm(), 0.1);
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
  Model model = build_model(experiment.spec, experiment.inputs);
  std::vector<double> chi2s;
  for (model.spec.search.seed = 0; model.spec.search.seed < 5; ++model.spec.search.seed) {
    const Result result = fit_on_cpu(model);
    EXPECT_EQ(result.parameters.size(), 8);
    expect_truth(result, example.truth);
    EXPECT_LE(result.full_solves, 40);
    chi2s.push_back(chi2_of(model, result));
  }
  EXPECT_LT(std::ranges::max(chi2s) - std::ranges::min(chi2s), 1);
}

TEST(Fit, EqualSeedsGiveEqualBitsOnOneAndTwoThreads) {
  const VirtualExperiment experiment =
      run_experiment(find_example("trabecular"), *kernels::open_cpu());
  const Model model = build_model(experiment.spec, experiment.inputs);
  const Result one = fit_on_cpu(model, 1);
  const Result two = fit_on_cpu(model, 2);
  expect_truth(one, find_example("trabecular").truth);
  EXPECT_EQ(one.materials, two.materials);
  EXPECT_EQ(one.parameters[0].std, two.parameters[0].std);
  EXPECT_EQ(one.population, two.population);
}

TEST(Fit, AnUnknownSigmaIsEstimatedAndAGivenOneBelieved) {
  const Result given = fit_on_cpu(block_model());
  const Result estimated = fit_on_cpu(block_model({"load.push.measured={file='a'}"}));
  EXPECT_NEAR(estimated.loads[0].misfit.sigma[0], 1e-4, 0.07e-4);
  EXPECT_NEAR(estimated.parameters[1].std / given.parameters[1].std, 1, 0.07);
  const Result understated = fit_on_cpu(block_model({"load.push.measured.sigma=0.00005"}));
  EXPECT_NEAR(understated.parameters[1].std / given.parameters[1].std, 0.5, 0.01);
  EXPECT_THAT(understated.warnings, Contains(HasSubstr("times the given sigma")));
}

TEST(Fit, NoiseFreeDataConverge) {
  Example example = block_example();
  example.text.replace(example.text.find("0.0001"), 6, "1e-15");
  VirtualExperiment experiment = run_experiment(example, *kernels::open_cpu());
  experiment.spec.loads[0].measured->sigma.reset();
  const Result result = fit_on_cpu(build_model(experiment.spec, experiment.inputs));
  EXPECT_TRUE(result.converged);
  EXPECT_NEAR(result.parameters[1].value, 0.25, 1e-6);
}

TEST(Fit, WithoutAForceOnlyTheRatioIsFixed) {
  const Result result =
      fit_on_cpu(block_model({"load.push.boundary.top={face='z+',displacement={z=-0.05}}"}));
  EXPECT_TRUE(result.converged);
  EXPECT_FALSE(result.parameters[0].identifiable || result.parameters[2].identifiable);
  EXPECT_TRUE(result.parameters[1].identifiable && result.parameters[3].identifiable);
  ASSERT_EQ(result.combinations.size(), 1);
  EXPECT_EQ(result.combinations[0].name, "hard.E/soft.E");
  EXPECT_NEAR(result.combinations[0].value, 6, 4 * result.combinations[0].std);
  EXPECT_THAT(result.warnings, Contains(HasSubstr("scale of the moduli open")));
  EXPECT_THAT(result.warnings, Contains(HasSubstr("hard.E and soft.E rise together")));
  EXPECT_GT(result.correlations(0, 2), 0.999);
  EXPECT_FALSE(result.loads[0].measures.value().stiffness);
}

TEST(Fit, AReactionAloneFixesOneModulusAndNotTwo) {
  const std::string unmeasured =
      "load.push={boundary={a={face='z-',displacement={z=0}},"
      "b={face='z+',displacement={z=-0.05},reaction={z=-500,sigma=5}}}}";
  const Model model =
      block_model({unmeasured, "material={m={grey=[1,2],E={min=10,max=1e5},nu=0.3}}"});
  const Result result = fit_on_cpu(model);
  EXPECT_NEAR(result.loads[0].reactions[1][2], -500, 0.5);
  EXPECT_NEAR(result.parameters[0].std / result.parameters[0].value, 0.01, 1e-4);
  const Result open =
      fit_on_cpu(block_model({unmeasured, "material.hard.nu=0.3", "material.soft.nu=0.3"}));
  EXPECT_TRUE(open.converged);
  EXPECT_FALSE(open.parameters[0].identifiable || open.parameters[1].identifiable);
}

TEST(Fit, AnOptimumBeyondARangeEndsOnItsBound) {
  const Result result = fit_on_cpu(block_model({"material.soft.nu={min=0.1,max=0.3}"}));
  EXPECT_TRUE(result.converged);
  EXPECT_EQ(result.parameters[3].value, 0.3);
  EXPECT_TRUE(result.parameters[3].at_bound);
  EXPECT_THAT(result.warnings, Contains(HasSubstr("soft.nu ended at the upper end")));
}

TEST(Fit, RangesOfSixDecadesAndEvolutionAloneFindTheSameOptimum) {
  const Model model = block_model();
  const double best = chi2_of(model, fit_on_cpu(model));
  const Model wide =
      block_model({"material.hard.E={min=1,max=1e6}", "material.soft.E={min=1,max=1e6}"});
  EXPECT_NEAR(chi2_of(wide, fit_on_cpu(wide)), best, 0.2);
  const Model unpolished = block_model({"search={polish=false,generations=1000}"});
  EXPECT_NEAR(chi2_of(unpolished, fit_on_cpu(unpolished)), best, 1);
}

TEST(Fit, ALoadWithoutMeasurementsIsSolvedOnceAtTheEnd) {
  const Result result =
      fit_on_cpu(block_model({"load.extra.boundary.a={face='x-',displacement={x=0,y=0,z=0}}",
                              "load.extra.boundary.b={face='x+',force=[7,0,0]}"}));
  EXPECT_EQ(result.full_solves, fit_on_cpu(block_model()).full_solves + 1);
  EXPECT_NEAR(result.loads[0].reactions[0][0], -7, 1e-4);
}

TEST(Fit, IsRefusedOnlyWhereNothingCanBeFixed) {
  const std::string no_force = "load.push.boundary.top={face='z+',displacement={z=-0.05}}";
  EXPECT_THAT(
      [&] {
        require_fittable(
            block_model({no_force, "material={m={grey=[1,2],E={min=1,max=9},nu=0.3}}"}));
      },
      refused("E cannot be found"));
  EXPECT_NO_THROW(require_fittable(
      block_model({no_force, "material={m={grey=[1,2],E={min=1,max=9},nu={min=0,max=0.4}}}"})));
  EXPECT_THAT([&] { require_fittable(block_model({"material={m={grey=[1,2],E=1,nu=0.3}}"})); },
              refused("nothing to fit"));
}

std::function<Gpus()> one_gpu(const CheckingOptions& options) {
  return [=] { return Gpus{1, "", [=](int) { return open_checking(options); }}; };
}

TEST(Devices, AutoTakesAGpuThatPassesItsSelfCheck) {
  std::vector<std::string> warnings;
  EXPECT_EQ(open_device("auto", 1, 0, warnings, one_gpu({}))->name(), "checking");
  EXPECT_THAT(warnings, testing::IsEmpty());
  EXPECT_THAT([&] { open_device("cuda:1", 1, 0, warnings, one_gpu({})); }, refused("no such GPU"));
  EXPECT_EQ(open_device("auto", 1, std::size_t{1} << 40, warnings, one_gpu({}))->name(), "cpu");
}

TEST(Devices, AFaultyGpuIsPassedOverByAutoAndAnErrorForCuda) {
  for (const char* kernel :
       {"Restrict", "CoarseProduct", "ProjectStiffness", "ReducedMisfit", "Mutate", "RelaxTiles",
        "Breed", "PeelFront", "Accept", "BatchTransfer", "ReducedReactions", "PanelKernel"}) {
    std::vector<std::string> warnings;
    const auto faulty = one_gpu({.broken_kernel = kernel});
    EXPECT_EQ(open_device("auto", 1, 0, warnings, faulty)->name(), "cpu") << kernel;
    EXPECT_THAT(warnings, Contains(HasSubstr("failed its self-check")));
  }
  std::vector<std::string> warnings;
  EXPECT_THROW(open_device("cuda", 1, 0, warnings, one_gpu({.broken_kernel = "Mutate"})),
               kernels::DeviceError);
}

}  // namespace
}  // namespace voxfit::test
