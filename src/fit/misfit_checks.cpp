#include "src/fit/misfit_checks.hpp"

#include <fmt/format.h>

namespace voxfit {
namespace {

void judge_reactions(const Load& load, const LoadSolution& solution,
                     std::vector<std::string>& warnings) {
  for (const auto& [row, value, sigma] : load.comparison.reactions()) {
    const double modelled = solution.reactions[row / 3][row % 3];
    if (std::abs(modelled - value) <= 5 * sigma) continue;
    warnings.push_back(fmt::format(
        "the reaction of '{}' in load '{}' is {:.5g} N in {}, and {:.5g} N were measured{}",
        load.boundaries[row / 3].name, load.name, modelled, column_keys[row % 3], value,
        modelled * value < 0 ? "; check the sign: a reaction is the force on the specimen" : ""));
  }
}

void judge_level(const Load& load, Loss loss, const Misfit& misfit,
                 std::vector<std::string>& warnings) {
  const auto values = static_cast<double>(load.comparison.value_count());
  // A median is noisier than a mean, and wild points raise it too.
  const double tolerance = loss != Loss::squared ? 2 : 1;
  if (misfit.level * misfit.level < 1 + tolerance * (0.2 + 5 * std::sqrt(2 / values))) return;
  warnings.push_back(fmt::format(
      "chi2 is far above the noise in load '{}': the residuals are {:.3g} times the given sigma. "
      "The model is wrong, or the noise is larger than stated, and the error bars are too narrow",
      load.name, misfit.level));
}

/// A wrong prescribed displacement scales the moduli, and can hide in noisy points. Their common
/// slope on the model still shows it.
void judge_amplitude(const Load& load, const LoadSolution& solution,
                     std::vector<std::string>& warnings) {
  if (!load.supports.empty() || !load.loading.whole_forces().entries.empty()) return;
  const Weighing weighing = load.comparison.weigh(solution.misfit.samples);
  const Eigen::VectorXd modelled = weighing.whiten(solution.misfit.samples);
  const Eigen::VectorXd residuals = modelled - weighing.target;
  const double excess = -modelled.dot(residuals) / modelled.squaredNorm();
  const double widening = std::sqrt(1 + 30 * std::max(solution.neighbour_correlation, 0.0));
  const double error = widening * weighing.noise_scale(residuals.squaredNorm()) / modelled.norm();
  if (!(std::abs(excess) > std::max(4 * error, 0.01))) return;
  warnings.push_back(fmt::format(
      "the points of load '{}' move {:.3f} +- {:.3f} times as far as the model, which biases the "
      "moduli. Check the prescribed displacement, the boundaries' depth and image.spacing, or give "
      "displacement = \"measured\"",
      load.name, 1 + excess, error));
}

}  // namespace

std::vector<std::string> judge_misfit(const Model& model,
                                      const std::vector<LoadSolution>& solutions) {
  std::vector<std::string> warnings;
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Load& load = model.loads[l];
    judge_reactions(load, solutions[l], warnings);
    if (load.comparison.value_count() == 0) continue;
    judge_level(load, model.spec.loads[l].measured->loss, solutions[l].misfit, warnings);
    judge_amplitude(load, solutions[l], warnings);
  }
  return warnings;
}

}  // namespace voxfit
