#include "src/optimise/optimum.hpp"

#include <gtest/gtest.h>

#include <numbers>

namespace voxfit::test {
namespace {

/// Two residuals of two genes, which vanish at (0.3, 0.6) alone. The waves make other basins.
Eigen::Vector2d wavy_residuals(const Genes& genes) {
  const Eigen::Array2d apart = genes.array() - Eigen::Array2d(0.3, 0.6);
  return 100 * (apart + 0.08 * (8 * std::numbers::pi * apart).sin());
}

/// A problem without any mesh. Its cheap residuals have a smooth error, which vanishes at the last
/// full solve together with its slope.
class WavyProblem : public Surrogate, public Enrichment {
 public:
  explicit WavyProblem(kernels::Device& device, Index solves_that_converge = 1000)
      : device_(&device), solves_that_converge_(solves_that_converge) {}

  Eigen::VectorXd spans() const override { return Eigen::Vector2d(1, 1); }
  Index objective_count() const override { return 1; }
  Linearisation linearise(const Genes& genes, bool /*with_jacobian*/,
                          const Genes& /*reference*/) const override {
    Eigen::Matrix2d jacobian;
    for (Index j = 0; j < 2; ++j) {
      const Genes step = 1e-6 * Genes::Unit(2, j);
      jacobian.col(j) = (cheap(genes + step) - cheap(genes - step)) / 2e-6;
    }
    return {cheap(genes).squaredNorm(), cheap(genes), jacobian};
  }
  ea::Objective objective() const override {
    return ea::on_host(*device_, [this](std::span<const double> genes) {
      return cheap(Eigen::Vector2d(genes.data())).squaredNorm();
    });
  }
  void reweigh(const Genes& /*genes*/) override {}
  Checksum state() const override { return checksum(exact_at_); }
  Index full_solves() const override { return solves_; }
  const Job& job() const override { return job_; }

  Trial solve_at(const Genes& genes, Effort effort) override {
    if (effort != Effort::scouting) exact_at_ = genes;
    return {genes, ++solves_ <= solves_that_converge_, effort == Effort::exact};
  }
  bool add_sensitivities(const Genes& /*genes*/, Effort /*effort*/) override { return true; }
  double incumbent_deviance() const override { return wavy_residuals(exact_at_).squaredNorm(); }
  void bound_chi(const Genes& genes, double error) override {
    if ((cheap(genes) - wavy_residuals(genes)).norm() > error) solve_at(genes, Effort::scouting);
  }

 private:
  Eigen::Vector2d cheap(const Genes& genes) const {
    return wavy_residuals(genes).array() + 60 * (genes - exact_at_).squaredNorm();
  }

  Job job_;
  kernels::Device* device_;
  Index solves_that_converge_;
  Index solves_ = 0;
  Genes exact_at_ = Genes::Zero(2);
};

TEST(Optimum, IsThatOfTheFullProblemAndNotOfItsFirstSurrogate) {
  const auto cpu = kernels::open_cpu(1);
  const Job job;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    WavyProblem problem(*cpu);
    Search search(problem, {.seed = seed}, *cpu, job);
    const Optimum optimum = find_optimum(search, problem);
    EXPECT_TRUE(optimum.found());
    EXPECT_LT(wavy_residuals(optimum.genes).squaredNorm(), chi2_tolerance);
    EXPECT_LE(problem.full_solves(), 10);
  }
}

TEST(Optimum, IsNotFoundAfterASolveThatFails) {
  const auto cpu = kernels::open_cpu(1);
  const Job job;
  WavyProblem problem(*cpu, 1);
  Search search(problem, {}, *cpu, job);
  const Optimum optimum = find_optimum(search, problem);
  EXPECT_FALSE(optimum.solved || optimum.settled);
}

}  // namespace

}  // namespace voxfit::test
