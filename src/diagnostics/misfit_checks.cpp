#include "src/diagnostics/misfit_checks.hpp"

#include <fmt/format.h>

#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

/// In sigmas of a load cell. Noise alone gives this about once in two million times.
constexpr double most_reaction_errors = 5;
// chi2 a value may exceed 1 by a share for a sigma that was only roughly known, plus so many of its
// own standard deviations.
constexpr double chi2_allowance = 0.2;
constexpr double chi2_errors = 5;
/// Components are unequally noisy when the worst is this far above the sigma that they share,
constexpr double least_noise_excess = 1.15;
/// and this far above the best, beyond chance. Less changes an error bar by under a tenth.
constexpr double least_noise_ratio = 1.3;
/// Four standard errors of the logarithm of a ratio of two medians, times the root of their count.
constexpr double median_ratio_errors = 6.6;
/// With fewer, Student's 95% interval is a tenth wider than the normal one that `std` implies.
constexpr double least_freedom = 15;
// The points' amplitude differs from the model's when it is this many standard errors away, and
// enough to matter in a modulus.
constexpr double amplitude_errors = 4;
constexpr double least_amplitude_excess = 0.01;
/// About how many points share a correlation between neighbours, and so widen that standard error.
constexpr double correlated_neighbours = 30;
/// Above this correlation between neighbours, most of chi2 is the model's error and not noise.
constexpr double dominant_structure = 0.5;

void check_reactions(const Experiment& load, const LoadSolution& solution, Warnings& warnings) {
  for (const auto& [row, value, sigma] : load.reactions) {
    const double modelled = solution.reactions[row / 3][row % 3];
    if (std::abs(modelled - value) <= most_reaction_errors * sigma) continue;
    warn(warnings, code::reaction_mismatch,
         "the reaction of '{0}' in load '{1}' is {2:.5g} {5} {3}, and {4:.5g} {6} were measured{7}",
         load.boundary_of(row).name, load.name(), modelled, column_keys[row % 3], value,
         load.is_moment(row) ? "N mm about" : "N in", load.is_moment(row) ? "N mm" : "N",
         modelled * value < 0 ? "; check the sign: a reaction is the force on the specimen" : "");
  }
}

void check_level(const Experiment& load, const Misfit& misfit, Warnings& warnings) {
  const auto values = static_cast<double>(load.observation->size());
  // A median is noisier than a mean, and wild points raise it too.
  const double tolerance = load.spec.measured->loss != Loss::squared ? 2 : 1;
  if (misfit.level * misfit.level <
      1 + tolerance * (chi2_allowance + chi2_errors * std::sqrt(2 / values)))
    return;
  warn(warnings, code::high_chi2,
       "chi2 is far above the noise in load '{}': the residuals are {:.3g} times the given sigma. "
       "The model is wrong, or the noise is larger than stated, and the error bars are too narrow",
       load.name(), misfit.level);
}

/// One estimated sigma for all components trusts the noisiest too much.
void check_components(const Experiment& load, const Misfit& misfit, Warnings& warnings) {
  const Cloud& used = load.observation->points();
  const auto residuals = misfit.residuals.reshaped(used.values.rows(), used.values.cols());
  const Eigen::ArrayXd scatter = Eigen::ArrayXd::NullaryExpr(
      residuals.rows(), [&](Eigen::Index c) { return robust_sigma(residuals.row(c).transpose()); });
  const Eigen::ArrayXd levels = scatter / to_vector(misfit.sigma)(used.components).array();
  const double chance = std::exp(median_ratio_errors / std::sqrt(static_cast<double>(used.size())));
  if (levels.maxCoeff() < least_noise_excess ||
      levels.maxCoeff() < least_noise_ratio * chance * levels.minCoeff())
    return;
  warn(warnings, code::unequal_noise,
       "the components of load '{}' scatter unequally, by {:.2g} mm, so the error bars "
       "may be too narrow; give 'sigma' one value for each",
       load.name(), fmt::join(scatter, ", "));
}

void check_freedom(const Experiment& load, Warnings& warnings) {
  const double freedom = load.observation->noise_freedom();
  if (freedom == 0 || freedom >= least_freedom) return;
  warn(warnings, code::few_degrees_of_freedom,
       "the noise of load '{}' is estimated from only {:.0f} degrees of freedom, so the "
       "error bars may be far too narrow; give 'sigma'",
       load.name(), freedom);
}

/// A wrong prescribed displacement scales the moduli, and so does a wrong force in one of several
/// loads. Either can hide in noisy points, whose common slope on the model still shows it.
void check_amplitude(const Experiment& load, const Misfit& misfit,
                     const ResidualCorrelation& correlation, Warnings& warnings) {
  if (!load.supports.empty()) return;
  const Whitening whitening = load.observation->whitening_at(misfit.samples);
  const Eigen::VectorXd modelled = whitening.whiten(misfit.samples);
  const Eigen::VectorXd residuals = modelled - whitening.target;
  const double excess = -modelled.dot(residuals) / modelled.squaredNorm();
  const double widening =
      std::sqrt(1 + correlated_neighbours * std::max(correlation.neighbours, 0.0));
  const double error = widening * whitening.noise_scale(residuals.squaredNorm()) / modelled.norm();
  if (!(std::abs(excess) > std::max(amplitude_errors * error, least_amplitude_excess))) return;
  warn(warnings, code::amplitude_mismatch,
       "the points of load '{}' move {:.3f} +- {:.3f} times as far as the model, which biases the "
       "moduli. Check its displacement or force, the boundaries' depth and image.spacing, or give "
       "displacement = \"measured\"",
       load.name(), 1 + excess, error);
}

void check_structure(const Experiment& load, const ResidualCorrelation& correlation,
                     Warnings& warnings) {
  if (!correlation.structured) return;
  warn(warnings, code::structured_residuals,
       "the residuals of load '{}' have structure{}: neighbours correlate by {:.2f}, and less so "
       "up to {:.3g} mm. The model is wrong, as where a rough end has too little 'depth', or the "
       "subvolumes overlap more than 'window' says. The error bars are widened for it, but cannot "
       "hold a bias",
       load.name(),
       correlation.neighbours > dominant_structure
           ? ", and chi2 is far above the noise from point to point"
           : "",
       correlation.neighbours, correlation.reach);
}

}  // namespace

void check_misfit(const std::vector<Experiment>& experiments, const Solution& solution,
                  const Covariance& covariance, Warnings& warnings) {
  for (Index l = 0; l < experiments.size(); ++l) {
    const Experiment& load = experiments[l];
    const Misfit& misfit = solution.loads[l].misfit;
    check_reactions(load, solution.loads[l], warnings);
    if (load.observation->size() == 0) continue;
    check_level(load, misfit, warnings);
    check_components(load, misfit, warnings);
    check_freedom(load, warnings);
    check_amplitude(load, misfit, covariance.residuals[l], warnings);
  }
  for (Index l = 0; l < experiments.size(); ++l)
    check_structure(experiments[l], covariance.residuals[l], warnings);
}

void warn_of_weighted_chi2(const std::vector<Experiment>& experiments, std::string_view where,
                           Warnings& warnings) {
  for (const Experiment& load : experiments) {
    if (!load.spec.measured || load.spec.measured->loss == Loss::squared) continue;
    warn(
        warnings, code::weighted_chi2,
        "chi2 of load '{}' in {} counts each point with the weight that its loss gives at the best "
        "fit, so it is lower than the chi2 of a fit or a solve",
        load.name(), where);
  }
}

}  // namespace voxfit
