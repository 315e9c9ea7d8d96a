#include "src/diagnostics/yardstick.hpp"

namespace voxfit {
namespace {

/// Poisson ratios and the shape of a density law feel the mesh more than a modulus does, so their
/// limits are this many times as wide.
constexpr double shape_allowance = 4;
/// Of a modulus. That is several times the whole error of a sound fit.
constexpr double costly_misfit = 0.1;
/// A body that fills this much of its box has no thin struts to lose.
constexpr double least_compact_fraction = 0.6;
/// An error bar that grows by less than this factor reads the same.
constexpr double noticeable_widening = 1.1;

}  // namespace

Yardstick::Yardstick(const Problem& problem, const Estimates& estimates, const Budget& budget) {
  const Parameters& parameters = problem.parameters;
  const bool porous = problem.specimen->tissue.volume_fraction() < least_compact_fraction;
  for (Index j = 0; j < parameters.size(); ++j) {
    Eigen::VectorXd parts =
        budget.parts.row(j) / large_change_at(parameters[j], estimates.parameters[j].value);
    const bool is_modulus = parameters[j].is_modulus();
    costly_misfit_ |=
        is_modulus && estimates.parameters[j].identifiable && parts(Budget::misfit) > costly_misfit;
    parts(Budget::misfit) = 0;
    const Errors own{
        parts.norm(),
        porous ? std::hypot(parts(Budget::surface), parts(Budget::mesh), parts(Budget::ends)) : 0,
        is_modulus ? 1 : shape_allowance};
    errors_.push_back(own);
    if (!std::isfinite(own.known)) continue;
    if (is_modulus && own.known < best_modulus_.known) best_modulus_ = own;
    noise_share_ = std::max(noise_share_, parts(Budget::noise) / own.known);
  }
}

bool Yardstick::Errors::exceeded_by(double change, Limits limits) const {
  return change > std::clamp(std::max(known, limits.by_voxels * of_voxels),
                             allowance * limits.negligible, allowance * limits.large);
}

bool Yardstick::matters(Index parameter, double change, Limits limits) const {
  return errors_[parameter].exceeded_by(change, limits);
}

bool Yardstick::matters(double share, Limits limits) const {
  return best_modulus_.exceeded_by(share, limits);
}

bool Yardstick::feels_noise(double factor) const {
  return 1 + (factor * factor - 1) * noise_share_ * noise_share_ >
         noticeable_widening * noticeable_widening;
}

}  // namespace voxfit
