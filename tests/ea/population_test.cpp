#include "ea/population.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

double bowl(std::span<const double> genes) {
  double sum = 0;
  for (std::size_t j = 0; j < genes.size(); ++j)
    sum += std::pow(genes[j] - 0.2 * static_cast<double>(j), 2);
  return sum;
}

TEST_P(OnDevice, EvolutionFindsAMinimumThatTouchesTheBounds) {
  ea::Population population(device(), 6, {.size = 75});
  const std::vector<double> log = population.evolve(ea::on_host(device(), bowl), 250);
  EXPECT_TRUE(std::is_sorted(log.rbegin(), log.rend())) << "the best was lost";
  EXPECT_EQ(log.back(), population.best().fitness);
  EXPECT_LT(log.back(), 1e-5);
  EXPECT_EQ(population.evaluations(), 75 * 251);
  for (const ea::Individual& individual : population.download()) {
    EXPECT_EQ(individual.fitness, bowl(individual.genes));
    EXPECT_THAT(individual.genes, testing::Each(testing::AllOf(testing::Ge(0), testing::Le(1))));
  }
}

TEST_P(OnDevice, NoIndividualSurvivesTwice) {
  ea::Population population(device(), 3, {.size = 333});
  population.evolve(ea::on_host(device(), bowl), 4);
  std::vector<double> first_genes;
  for (const ea::Individual& individual : population.download())
    first_genes.push_back(individual.genes[0]);
  std::sort(first_genes.begin(), first_genes.end());
  EXPECT_EQ(std::adjacent_find(first_genes.begin(), first_genes.end()), first_genes.end());
}

TEST_P(OnDevice, UndefinedFitnessDiesOut) {
  const auto half_defined = [](std::span<const double> genes) {
    return genes[0] < 0.5 ? std::nan("") : genes[0];
  };
  ea::Population population(device(), 1, {.size = 50});
  population.evolve(ea::on_host(device(), half_defined), 40);
  EXPECT_NEAR(population.best().fitness, 0.5, 1e-3);
}

TEST(Population, EqualSeedsGiveEqualRuns) {
  const auto run = [](kernels::Device& device, std::uint64_t seed) {
    ea::Population population(device, 4, {.size = 200, .seed = seed});
    population.evolve(ea::on_host(device, bowl), 20);
    return population.download();
  };
  EXPECT_EQ(run(*kernels::open_cpu(1), 7), run(*kernels::open_cpu(2), 7));
  EXPECT_EQ(run(*open_checking({.shuffle_seed = 1}), 7),
            run(*open_checking({.shuffle_seed = 2}), 7));
  EXPECT_NE(run(*kernels::open_cpu(1), 7), run(*kernels::open_cpu(1), 7 + (1ULL << 32)));
}

}  // namespace
}  // namespace voxfit::test
