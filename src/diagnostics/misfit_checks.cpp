#include "src/diagnostics/misfit_checks.hpp"

#include <fmt/format.h>

#include "src/base/statistics.hpp"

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

/// One estimated sigma for all components trusts the noisiest too much.
void judge_components(const Load& load, const Misfit& misfit, std::vector<std::string>& warnings) {
  const Cloud& used = load.comparison.measurement().used;
  const auto residuals = misfit.residuals.reshaped(used.values.rows(), used.values.cols());
  const Eigen::ArrayXd scatter = Eigen::ArrayXd::NullaryExpr(
      residuals.rows(), [&](Eigen::Index c) { return robust_sigma(residuals.row(c).transpose()); });
  const Eigen::ArrayXd levels = scatter / to_vector(misfit.sigma)(used.components).array();
  // Four standard errors of a ratio of two medians.
  const double chance = std::exp(6.6 / std::sqrt(static_cast<double>(used.size())));
  if (levels.maxCoeff() < 1.15 || levels.maxCoeff() < 1.3 * chance * levels.minCoeff()) return;
  warnings.push_back(
      fmt::format("the components of load '{}' scatter unequally, by {:.2g} mm, so the error bars "
                  "may be too narrow; give 'sigma' one value for each",
                  load.name, fmt::join(scatter, ", ")));
}

void judge_freedom(const Load& load, std::vector<std::string>& warnings) {
  const double freedom = load.comparison.noise_freedom();
  if (freedom == 0 || freedom >= 15) return;
  warnings.push_back(
      fmt::format("the noise of load '{}' is estimated from only {:.0f} degrees of freedom, so the "
                  "error bars may be far too narrow; give 'sigma'",
                  load.name, freedom));
}

/// A wrong prescribed displacement scales the moduli, and so does a wrong force in one of several
/// loads. Either can hide in noisy points, whose common slope on the model still shows it.
void judge_amplitude(const Load& load, const LoadSolution& solution,
                     std::vector<std::string>& warnings) {
  if (!load.supports.empty()) return;
  const Weighing weighing = load.comparison.weigh(solution.misfit.samples);
  const Eigen::VectorXd modelled = weighing.whiten(solution.misfit.samples);
  const Eigen::VectorXd residuals = modelled - weighing.target;
  const double excess = -modelled.dot(residuals) / modelled.squaredNorm();
  const double widening = std::sqrt(1 + 30 * std::max(solution.neighbour_correlation, 0.0));
  const double error = widening * weighing.noise_scale(residuals.squaredNorm()) / modelled.norm();
  if (!(std::abs(excess) > std::max(4 * error, 0.01))) return;
  warnings.push_back(fmt::format(
      "the points of load '{}' move {:.3f} +- {:.3f} times as far as the model, which biases the "
      "moduli. Check its displacement or force, the boundaries' depth and image.spacing, or give "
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
    judge_components(load, solutions[l].misfit, warnings);
    judge_freedom(load, warnings);
    judge_amplitude(load, solutions[l], warnings);
  }
  return warnings;
}

}  // namespace voxfit
