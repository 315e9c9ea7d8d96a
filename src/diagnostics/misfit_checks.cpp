#include "src/diagnostics/misfit_checks.hpp"

#include <fmt/format.h>

#include "src/base/statistics.hpp"
#include "src/diagnostics/local_strain.hpp"
#include "src/diagnostics/scan_checks.hpp"
#include "src/diagnostics/wild_points.hpp"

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
/// The points' amplitude differs from the model's when it is this many standard errors away.
constexpr double amplitude_errors = 4;
/// For a wrong amplitude or force, which goes straight into the moduli.
constexpr Limits scale_limits{.negligible = 0.01, .large = 0.04};
/// For residuals as a share of the displacements. A scan that loses one thin strut lets a whole
/// branch swing otherwise, so those of a sound fit reach eight times the voxels' error in a
/// modulus.
constexpr Limits residual_limits{.negligible = 0.04, .large = 0.25, .by_voxels = 8};
/// Likewise for those of wild points, which no mesh explains.
constexpr Limits wild_limits{.negligible = 0.04, .large = 0.08};
// Of a lesion in a blurred scan: its strain over the model's, and the model's there over the usual.
constexpr double most_lesion_ratio = 2.2;
constexpr double most_lesion_level = 3;
/// Independent residuals this far above the given sigma are noise, whose size the user should know.
constexpr double understated_noise = 1.5;
/// Points whose amplitude is known to this share bear the model out. A mix-up changes it by far
/// more.
constexpr double convincing_amplitude_error = 0.1;
/// About how many points share a correlation between neighbours, and so widen that standard error.
constexpr double correlated_neighbours = 30;
/// Above this correlation between neighbours, most of chi2 is the model's error and not noise.
constexpr double dominant_structure = 0.5;

/// A load's points beside the model, both without their rigid motion.
struct Match {
  double excess;        ///< of the points' amplitude over the model's
  double excess_error;  ///< its standard error
  double residual;      ///< the residuals' norm over the model's
  double structure;     ///< the part of that which neighbours share, unless windows explain it
};

Match match_of(const Experiment& load, const Misfit& misfit,
               const ResidualCorrelation& correlation) {
  const Whitening whitening = load.observation->whitening_at(misfit.samples);
  const Eigen::VectorXd modelled = whitening.whiten(misfit.samples);
  const Eigen::VectorXd residuals = modelled - whitening.target;
  const double shared = std::max(correlation.neighbours, 0.0);
  const double widening = std::sqrt(1 + correlated_neighbours * shared);
  const double residual = residuals.norm() / modelled.norm();
  return {-modelled.dot(residuals) / modelled.squaredNorm(),
          widening * whitening.noise_scale(residuals.squaredNorm()) / modelled.norm(), residual,
          correlation.structured ? correlation.structure : 0};
}

void check_reactions(const Experiment& load, const LoadSolution& solution,
                     const Yardstick& yardstick, Warnings& warnings) {
  double largest = 0;
  for (const MeasuredReaction& reaction : load.reactions)
    largest = std::max(largest, std::abs(reaction.value));
  for (const auto& [row, value, sigma] : load.reactions) {
    const double modelled = solution.reactions[row / 3][row % 3];
    const double miss = std::abs(modelled - value);
    if (miss <= most_reaction_errors * sigma || !yardstick.matters(miss / largest, scale_limits))
      continue;
    warn(warnings, code::reaction_mismatch,
         "the reaction of '{0}' in load '{1}' is {2:.5g} {5} {3}, and {4:.5g} {6} were measured{7}",
         load.boundary_of(row).name, load.name(), modelled, column_keys[row % 3], value,
         load.is_moment(row) ? "N mm about" : "N in", load.is_moment(row) ? "N mm" : "N",
         modelled * value < 0 ? "; check the sign: a reaction is the force on the specimen" : "");
  }
}

void check_level(const Experiment& load, const Misfit& misfit, const Match& match,
                 const Yardstick& yardstick, Warnings& warnings) {
  const auto values = static_cast<double>(misfit.residuals.size());
  // A median is noisier than a mean, and wild points raise it too.
  const double tolerance = load.spec.measured->loss != Loss::squared ? 2 : 1;
  if (misfit.level * misfit.level <
      1 + tolerance * (chi2_allowance + chi2_errors * std::sqrt(2 / values)))
    return;
  const double beyond_noise = match.residual * std::sqrt(1 - 1 / (misfit.level * misfit.level));
  const bool noisier = match.structure == 0 &&
                       (misfit.level > understated_noise || yardstick.feels_noise(misfit.level));
  if (!noisier && !yardstick.matters(beyond_noise, residual_limits)) return;
  warn(warnings, code::high_chi2,
       "chi2 is far above the noise in load '{}': the residuals are {:.3g} times the given sigma. "
       "The model is wrong, or the noise is larger than stated, and the error bars are too narrow",
       load.name(), misfit.level);
}

/// One estimated sigma for all components trusts the noisiest too much.
void check_components(const Experiment& load, const Misfit& misfit, Warnings& warnings) {
  const Cloud& used = load.observation->single_points();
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
void check_amplitude(const Experiment& load, const Match& match, const Yardstick& yardstick,
                     Warnings& warnings) {
  if (!load.supports.empty()) return;
  const double excess = std::abs(match.excess);
  if (!(excess > amplitude_errors * match.excess_error) || !yardstick.matters(excess, scale_limits))
    return;
  warn(warnings, code::amplitude_mismatch,
       "the points of load '{}' move {:.3f} +- {:.3f} times as far as the model, which biases the "
       "moduli. Check its displacement or force, the boundaries' depth and image.spacing, or give "
       "displacement = \"measured\"",
       load.name(), 1 + match.excess, match.excess_error);
}

void warn_of_structure(const Experiment& load, const ResidualCorrelation& correlation,
                       Warnings& warnings) {
  warn(warnings, code::structured_residuals,
       "the residuals of load '{}' have structure{}: neighbours correlate by {:.2f}, and less so "
       "up to {:.3g} mm, in {:.0f}% of the displacements. The model is wrong, as where a rough end "
       "has too little 'depth', or the "
       "subvolumes overlap more than 'window' says. The error bars are widened for it, but cannot "
       "hold a bias",
       load.name(),
       correlation.neighbours > dominant_structure
           ? ", and chi2 is far above the noise from point to point"
           : "",
       correlation.neighbours, correlation.reach, 100 * correlation.structure);
}

/// Returns whether it warned.
bool check_wild_points(const Experiment& load, const Misfit& misfit, const Match& match,
                       const Yardstick& yardstick, Warnings& warnings) {
  if (load.spec.measured.value().loss != Loss::squared) return false;
  const Cloud& points = load.observation->single_points();
  const std::optional<WildPoints> wild = find_wild_points(points, misfit);
  if (!wild || !yardstick.matters(std::sqrt(wild->share) * match.residual, wild_limits))
    return false;
  warn(warnings, code::wild_points,
       "{} of the {} points of load '{}' are wild: they miss by up to {:.2g} mm where the others "
       "miss by {:.2g}, and make {:.0f}% of chi2. Their correlation has likely failed; give "
       "loss = \"cauchy\", or drop the rows of poor quality",
       wild->count, points.size(), load.name(), wild->worst, wild->usual, 100 * wild->share);
  return true;
}

/// In a blurred scan, a branch that has lost or gained a thin link swings otherwise than the model,
/// by any multiple, and most freely at the sides. A soft ball strains at most about twice as much
/// as what surrounds it.
bool may_be_lesion(const OddRegion& region) {
  return region.inside && region.ratio > 1 && region.ratio < most_lesion_ratio &&
         region.level < most_lesion_level;
}

void check_regions(const Experiment& load, const Misfit& misfit, Warnings& warnings) {
  const std::optional<OddRegion> region = find_odd_region(load.observation->points(), misfit);
  if (!region || (load.specimen->surface && !may_be_lesion(*region))) return;
  warn(warnings, code::local_misfit,
       "in about {:.2g} mm around ({:.4g}) mm, the points of load '{}' strain {:.2f} times as much "
       "as the model. That region is likely {}, or its correlation has failed; give it a material "
       "of its own",
       region->size, fmt::join(load.specimen->frame.to_physical(to_point(region->centre)), ", "),
       load.name(), region->ratio,
       region->ratio > 1 ? "softer, as a lesion or a crack is" : "stiffer");
}

/// Returns whether the points are precise enough to bear the model out.
bool check_residuals(const Experiment& load, const LoadSolution& solution,
                     const ResidualCorrelation& correlation, const Yardstick& yardstick,
                     Warnings& warnings) {
  const Misfit& misfit = solution.shown_misfit();
  const Misfit& of_points = solution.point_misfit();
  const Match match = match_of(load, misfit, correlation);
  const bool misshapen = yardstick.matters(match.structure, residual_limits) ||
                         (correlation.structure > 0 && yardstick.has_costly_misfit());
  // Wild points would set off the other rules, whose advice would then mislead.
  if (check_wild_points(load, of_points, match, yardstick, warnings)) {
    if (correlation.structured) warn_of_structure(load, correlation, warnings);
    return false;
  }
  check_level(load, of_points, match, yardstick, warnings);
  // The voxels' own error is no noise, and is largest along the load.
  if (match.structure == 0 || misshapen) check_components(load, of_points, warnings);
  check_amplitude(load, match, yardstick, warnings);
  if (misshapen) warn_of_structure(load, correlation, warnings);
  check_regions(load, misfit, warnings);
  return std::abs(match.excess) + match.excess_error < convincing_amplitude_error;
}

}  // namespace

bool check_misfit(const std::vector<Experiment>& experiments, const Solution& solution,
                  const Covariance& covariance, const Yardstick& yardstick,
                  const std::vector<Index>& blameless, Warnings& warnings) {
  const Index before = warnings.size();
  bool convincing = blameless.empty();
  for (Index l = 0; l < experiments.size(); ++l) {
    const Experiment& load = experiments[l];
    check_freedom(load, warnings);
    if (std::ranges::count(blameless, l) > 0) continue;
    check_reactions(load, solution.loads[l], yardstick, warnings);
    if (load.observation->size() == 0) continue;
    check_against_field(load, solution.loads[l], warnings);
    convincing &= check_residuals(load.as_shown(), solution.loads[l], covariance.residuals[l],
                                  yardstick, warnings);
  }
  return convincing && warnings.size() == before;
}

void withdraw_mix_ups(Warnings& warnings) {
  std::erase_if(warnings, [](const Diagnostic& warning) {
    constexpr std::array guesses{code::misplaced_points, code::swapped_axes, code::reversed_axis,
                                 code::strain_scale};
    return std::ranges::count(guesses, warning.code, &Code::name) > 0;
  });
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
