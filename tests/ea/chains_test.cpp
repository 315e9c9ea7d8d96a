#include "ea/chains.hpp"

#include <gmock/gmock.h>

#include <Eigen/Core>
#include <random>

#include "tests/support/on_device.hpp"

namespace voxfit::test {
namespace {

Eigen::ArrayXXd draws_of(const ea::Sample& sample) {
  return Eigen::ArrayXXd::Map(sample.genes.data(), std::ssize(sample.r_hat),
                              std::ssize(sample.genes) / std::ssize(sample.r_hat));
}

double rms(const Eigen::ArrayXd& values) { return std::sqrt(values.square().mean()); }

TEST_P(OnDevice, ChainsDrawANarrowRidgeAndAHalfNormalAtABound) {
  const auto deviance = [](std::span<const double> genes) {
    EXPECT_TRUE(genes[2] >= 0);
    return std::pow((genes[0] - genes[1]) / 1e-5, 2) + std::pow((genes[0] - 0.3) / 1e-2, 2) +
           std::pow(genes[2] / 0.05, 2);
  };
  const ea::Sample sample = ea::draw_sample(device(), ea::on_host(device(), deviance), 3,
                                            {.draws = 5000, .temperature = 4});
  const Eigen::ArrayXXd draws = draws_of(sample);
  EXPECT_NEAR(rms(draws.row(0) - draws.row(1)), 2e-5, 1e-6);
  EXPECT_NEAR(rms(draws.row(0) - 0.3), 2e-2, 1e-3);
  EXPECT_NEAR(draws.row(2).mean(), 0.1 * std::sqrt(2 / std::numbers::pi), 4e-3);
  EXPECT_THAT(sample.r_hat, testing::Each(testing::Lt(1.02)));
  EXPECT_THAT(sample.effective, testing::Each(testing::Gt(2000)));
}

TEST(Chains, TwoBasinsGetTheirShares) {
  const auto deviance = [](std::span<const double> genes) {
    const double centre = genes[0] < 0.5 ? 0.2 : 0.8;
    return (std::pow(genes[0] - centre, 2) + std::pow(genes[1] - centre, 2)) / 1e-6 +
           (genes[0] < 0.5 ? 0 : 2 * std::log(3));
  };
  const auto cpu = kernels::open_cpu();
  const ea::Sample sample = ea::draw_sample(*cpu, ea::on_host(*cpu, deviance), 2, {.draws = 4000});
  EXPECT_NEAR((draws_of(sample).row(0) < 0.5).cast<double>().mean(), 0.75, 0.03);
  EXPECT_THAT(sample.r_hat, testing::Each(testing::Lt(ea::most_r_hat)));
}

TEST(Chains, MixingIsThatOfAnAutoregression) {
  constexpr std::size_t chains = 64;
  std::mt19937 random(1);
  std::vector<double> trace(chains * 400);
  for (std::size_t i = 0; i < trace.size(); ++i) {
    const double noise = std::normal_distribution()(random);
    trace[i] = i < chains ? noise : 0.6 * trace[i - chains] + 0.8 * noise;
  }
  const ea::Mixing mixed = ea::judge_mixing(trace, chains);
  EXPECT_NEAR(mixed.r_hat, 1, 0.015);
  EXPECT_NEAR(mixed.effective / static_cast<double>(trace.size()), (1 - 0.6) / (1 + 0.6), 0.04);
  for (std::size_t i = 0; i < trace.size(); i += 4) trace[i] += 3;
  EXPECT_GT(ea::judge_mixing(trace, chains).r_hat, 1.3);
}

}  // namespace
}  // namespace voxfit::test
