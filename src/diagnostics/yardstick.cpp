#include "src/diagnostics/yardstick.hpp"

namespace voxfit {
namespace {

/// Poisson ratios and the shape of a density law feel the mesh more than a modulus does, so their
/// limits are this many times as wide.
constexpr double shape_allowance = 4;
/// An error bar that grows by less than this factor reads the same.
constexpr double noticeable_widening = 1.1;

}  // namespace

Yardstick::Yardstick(const Parameters& parameters, const Estimates& estimates, const Budget& budget)
    : totals_(parameters.size()) {
  for (Index j = 0; j < parameters.size(); ++j) {
    const Estimate& estimate = estimates.parameters[j];
    totals_(j) = budget.total(j) / large_change_at(parameters[j], estimate.value);
    is_modulus_.push_back(parameters[j].is_modulus());
    if (!std::isfinite(totals_(j))) continue;
    if (is_modulus_[j]) best_modulus_ = std::min(best_modulus_, totals_(j));
    noise_share_ = std::max(noise_share_, budget.parts(j, Budget::noise) / budget.total(j));
  }
}

bool Yardstick::matters(Index parameter, double change, Limits limits) const {
  const double allowance = is_modulus_[parameter] ? 1 : shape_allowance;
  return change >
         std::clamp(totals_(parameter), allowance * limits.negligible, allowance * limits.large);
}

bool Yardstick::matters(double share, Limits limits) const {
  return share > std::clamp(best_modulus_, limits.negligible, limits.large);
}

bool Yardstick::feels_noise(double factor) const {
  return 1 + (factor * factor - 1) * noise_share_ * noise_share_ >
         noticeable_widening * noticeable_widening;
}

}  // namespace voxfit
