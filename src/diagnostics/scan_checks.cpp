#include "src/diagnostics/scan_checks.hpp"

#include "src/base/statistics.hpp"
#include "src/correlation/smooth_field.hpp"

namespace voxfit {
namespace {

/// In voxels rms. Interpolation alone can make up a fifth of this.
constexpr double least_deformation = 0.015;
/// Windows at the rim fail in any scan.
constexpr double most_failed_share = 0.25;
// A block's greys do not match where its residual is this many times the usual one, and this share
// of the contrast. Single ones occur by chance.
constexpr double most_block_residual = 2.5;
constexpr double least_residual_contrast = 0.1;
constexpr Index fewest_unmatched_blocks = 3;
// A sound model of a blurred scan differs from the field by up to half of these.
constexpr double most_field_difference = 0.3;
constexpr double most_amplitude_difference = 0.08;
/// In their errors: windows scatter by up to this, and an amplitude too.
constexpr double window_allowance = 2;

/// Returns the doubt, if there is one. A quadratic field holds bending too.
std::string doubt_deformation(const Dvc& dvc) {
  const SmoothField field = fit_smooth_field(dvc.greys.blocks, 2);
  const double size = field.size / dvc.voxel.mean();
  // A uniform strain has a quarter of the unknowns, so chance makes more of it.
  const double significance =
      std::max(field.significance, fit_smooth_field(dvc.greys.blocks, 1).significance / 2);
  if (size > least_deformation && significance > SmoothField::least_significance) return {};
  return fmt::format(
      "the specimen deforms by only {:.2g} voxels rms, which noise or drift would give too. The "
      "load is too small to see, or this is a scan without load",
      size);
}

void require_sign_of_force(const LoadSpec& load, const Dvc& dvc) {
  const double largest = dvc.mean_strain.cwiseAbs().maxCoeff();
  for (const BoundarySpec& boundary : load.boundaries) {
    if (!boundary.face || boundary.box || load.boundaries.size() != 2) continue;
    const auto [axis, upper] = *boundary.face;
    const double force = boundary.reaction[axis].value_or(boundary.force[axis]);
    double whole = 0;
    for (Index c = 0; c < 3; ++c)
      whole = std::hypot(whole, boundary.reaction[c].value_or(boundary.force[c]));
    const double strain = dvc.mean_strain(axis, axis);
    // Shear and bending may shorten or stretch a specimen a little, whatever the force along it.
    if (std::abs(force) < whole / 2 || std::abs(strain) < largest / 2 ||
        force * strain * (upper ? 1 : -1) >= 0)
      continue;
    throw InputError(
        "{}: the specimen {} by {:.2g}% along {}, and the force on '{}' {} it. The two scans are "
        "swapped, or the force "
        "has the wrong sign: it is the force on the specimen",
        load.measured.value().file.string(), strain > 0 ? "lengthens" : "shortens",
        100 * std::abs(strain), column_keys[axis], boundary.name,
        strain > 0 ? "compresses" : "stretches");
  }
}

void check_greys(const LoadSpec& load, const Dvc& dvc, const Frame& frame, Warnings& warnings) {
  const std::vector<GreyBlock>& blocks = dvc.greys.blocks;
  if (blocks.empty()) return;
  const Eigen::VectorXd residuals =
      Eigen::VectorXd::NullaryExpr(blocks.size(), [&](Index b) { return blocks[b].residual; });
  const double usual = median(residuals);
  const Index count = (residuals.array() > std::max(most_block_residual * usual,
                                                    least_residual_contrast * dvc.contrast))
                          .count();
  if (count < fewest_unmatched_blocks) return;
  Index worst = 0;
  residuals.maxCoeff(&worst);
  warn(warnings, code::grey_residual,
       "the greys of load '{}' do not match in {} of {} blocks: around ({:.4g}) mm the residual is "
       "{:.1f} times the usual one. "
       "That is a crack, a loose fragment or an artefact; the report shows it. A crack softens the "
       "specimen, and so its moduli",
       load.name, count, blocks.size(),
       fmt::join(frame.to_physical(to_point(blocks[worst].position)), ", "),
       residuals(worst) / usual);
}

}  // namespace

void check_correlation(const LoadSpec& load, const Dvc& dvc, const Frame& frame,
                       Warnings& warnings) {
  const std::string file = load.measured.value().file.string();
  if (const std::string doubt = doubt_deformation(dvc); !doubt.empty()) {
    if (!load.boundaries.empty()) throw InputError("{}: {}", file, doubt);
    warn(warnings, code::no_deformation, "{}: {}", file, doubt);
  }
  require_sign_of_force(load, dvc);
  if (static_cast<double>(dvc.failures()) >
      most_failed_share * static_cast<double>(dvc.points.size())) {
    warn(warnings, code::failed_windows,
         "{} of the {} windows of load '{}' found no match. They have too little texture, or the "
         "specimen has broken; try a larger 'window'",
         dvc.failures(), dvc.points.size(), load.name);
  }
  check_greys(load, dvc, frame, warnings);
}

FieldDifference difference_from_field(const Experiment& load, const Misfit& model_free) {
  const Whitening whitening = load.model_free->whitening_at(model_free.samples);
  const Eigen::VectorXd modelled = whitening.whiten(model_free.samples);
  // A window at the rim extrapolates from little solid, and says little.
  const Eigen::VectorXd weights = load.model_free->measurement()
                                      .noise_factors.cwiseInverse()
                                      .transpose()
                                      .replicate(3, 1)
                                      .reshaped();
  const double rms = weights.cwiseProduct(model_free.residuals).norm() / weights.norm();
  const double noise = load.dvc->median_of(&DvcPoint::error);
  const double size = modelled.norm() / whitening.weights.norm();
  const double overlap =
      (load.dvc->window / (load.dvc->step.cast<double>() * load.dvc->voxel.array())).max(1).prod();
  return {rms, std::sqrt(std::max(rms * rms - std::pow(window_allowance * noise, 2), 0.0)) / size,
          modelled.dot(whitening.target) / modelled.squaredNorm(),
          rms * std::sqrt(overlap) / (size * weights.norm())};
}

void check_against_field(const Experiment& load, const LoadSolution& solution, Warnings& warnings) {
  if (!solution.model_free) return;
  const auto [rms, share, amplitude, error] = difference_from_field(load, *solution.model_free);
  if (share < most_field_difference &&
      std::abs(amplitude - 1) < most_amplitude_difference + window_allowance * error)
    return;
  warn(warnings, code::fields_differ,
       "the model of load '{}' differs from the model-free field by {:.0f}% of its deformation, "
       "and that field moves {:.2f} times as "
       "far. The model or its ends are wrong, or the specimen has cracked or yielded; the report "
       "shows both",
       load.name(), 100 * share, amplitude);
}

}  // namespace voxfit
