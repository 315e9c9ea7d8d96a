// The reduced problem against full solves, and the batch solver against the ordinary one.

#include "src/problem/enrichment.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

/// The block under a second load too, with an unknown sigma: every branch of the misfit.
Analysis two_load_analysis() {
  return block_analysis(
      {"load.shear.boundary.a={face='x-',displacement={x=0,y=0,z=0},reaction={y=-3,z=1,sigma=1}}",
       "load.shear.boundary.b={face='z+',force=[0,4,0]}", "load.shear.measured.file='b'"});
}

TEST_P(OnDevice, TheReducedModelIsExactWhereItWasSolved) {
  const Analysis analysis = two_load_analysis();
  FullProblem full(analysis.problem, device());
  ReducedProblem reduced(full);
  BasisEnrichment enrichment(reduced);
  std::vector<SolvedTrial> trials;
  for (const double gene : {0.5, 0.1, 0.9}) {
    enrichment.solve(Eigen::Vector4d(gene, 0.3, 0.6, 1 - gene), Effort::rough);
    trials.push_back(enrichment.solve(Eigen::Vector4d(gene, 0.3, 0.6, 1 - gene), Effort::exact));
  }
  for (const SolvedTrial& trial : trials)
    EXPECT_NEAR(reduced.deviance(trial.genes), reduced.deviance(trial.loads), chi2_tolerance);

  ea::Population population(device(), 4, {.size = 37});
  population.evolve(reduced.objective(), 1);
  for (const ea::Individual& individual : population.download()) {
    const double on_host = reduced.deviance(Eigen::Vector4d(individual.genes.data()));
    EXPECT_NEAR(individual.fitness, on_host, 1e-8 * std::abs(on_host));
  }
}

}  // namespace
}  // namespace voxfit::test
