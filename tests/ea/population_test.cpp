#include "ea/population.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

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

/// Narrow, and across the axes.
double valley(std::span<const double> genes) {
  return 100 * std::pow(genes[0] - genes[1] + 0.2, 2) + std::pow(genes[0] + genes[1] - 1, 2) +
         std::pow(genes[2] - 1, 2);
}

TEST_P(OnDevice, EveryAlgorithmConvergesInAValleyAndStopsThere) {
  using enum ea::Algorithm;
  for (const ea::Algorithm algorithm : {fast_ep, classical_ep, genetic, nsga2}) {
    ea::Population population(device(), 3, {.size = 48, .algorithm = algorithm, .tolerance = 1e-6});
    const std::vector<double> log = population.evolve(ea::on_host(device(), valley), 3000);
    EXPECT_TRUE(population.converged());
    EXPECT_LT(log.size(), 1500);
    EXPECT_THAT(population.best().genes,
                testing::Pointwise(testing::DoubleNear(5e-3), {0.4, 0.6, 1.0}));
  }
}

TEST(Population, ClassicalJumpsAreNormalAndFastOnesCauchy) {
  const auto cpu = kernels::open_cpu();
  const auto beyond_two_steps = [&](ea::Algorithm algorithm) {
    ea::Population population(*cpu, 1, {.size = 20000, .first_step = 1e-6, .algorithm = algorithm});
    std::vector<std::vector<double>> seen;
    population.evolve(
        ea::batch_on_host(*cpu,
                          [&](const auto& genes, const auto&) { return seen.emplace_back(genes); }),
        1);
    double share = 0;
    for (std::size_t i = 0; i < 20000; ++i)
      share += std::abs(seen[1][i] - seen[0][i]) > 2e-6 ? 5e-5 : 0;
    return share;
  };
  EXPECT_NEAR(beyond_two_steps(ea::Algorithm::classical_ep), std::erfc(std::sqrt(2)), 0.005);
  EXPECT_NEAR(beyond_two_steps(ea::Algorithm::fast_ep), 1 - std::atan(2) / std::atan(HUGE_VAL),
              0.01);
}

using Objectives = std::array<double, 3>;

/// As Deb et al. describe it, with sorting.
std::vector<Objectives> textbook_survivors(std::vector<Objectives> left, std::size_t wanted) {
  std::vector<Objectives> survivors;
  while (survivors.size() < wanted) {
    std::vector<std::pair<double, Objectives>> front;
    for (const Objectives& own : left) {
      const auto dominates = [&](const Objectives& other) {
        return other != own && std::ranges::equal(other, own, std::less_equal{});
      };
      if (std::ranges::none_of(left, dominates)) front.emplace_back(0, own);
    }
    for (std::size_t k = 0; k < 3; ++k) {
      std::ranges::sort(front, {}, [&](const auto& member) { return member.second[k]; });
      front.front().first = front.back().first = HUGE_VAL;
      for (std::size_t i = 1; i + 1 < front.size(); ++i)
        front[i].first += (front[i + 1].second[k] - front[i - 1].second[k]) /
                          (front.back().second[k] - front[0].second[k]);
    }
    std::ranges::sort(front, std::greater{});
    for (const auto& [room, member] : front) {
      if (survivors.size() < wanted) survivors.push_back(member);
      std::erase(left, member);
    }
  }
  return survivors;
}

TEST_P(OnDevice, NsgaKeepsTheSurvivorsOfTheTextbook) {
  std::mt19937 random(3);
  std::vector<Objectives> everyone;
  const auto at_random = [&](const std::vector<double>& /*genes*/, const ea::Batch& batch) {
    std::vector<double> fitness;
    for (std::size_t i = 0; i < batch.count; ++i) {
      for (double& value : everyone.emplace_back())
        fitness.push_back(value = std::uniform_real_distribution()(random));
    }
    return fitness;
  };
  ea::Population population(device(), 2,
                            {.size = 101, .algorithm = ea::Algorithm::nsga2, .objectives = 3});
  population.evolve(ea::batch_on_host(device(), at_random), 1);
  std::vector<Objectives> kept;
  for (const ea::Individual& own : population.download())
    kept.push_back({own.objectives[0], own.objectives[1], own.objectives[2]});
  EXPECT_THAT(kept, testing::UnorderedElementsAreArray(textbook_survivors(everyone, 101)));
}

TEST(Population, ARestoredOneGoesOnAsTheSavedOne) {
  const auto cpu = kernels::open_cpu();
  ea::Population saved(*cpu, 4, {.size = 30});
  saved.evolve(ea::on_host(*cpu, bowl), 7);
  ea::Population restored(*cpu, 4, {.size = 30});
  restored.restore(saved.save());
  EXPECT_EQ(restored.evolve(ea::on_host(*cpu, bowl), 9), saved.evolve(ea::on_host(*cpu, bowl), 9));
  EXPECT_EQ(restored.download(), saved.download());
  EXPECT_EQ(restored.evaluations(), saved.evaluations());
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
