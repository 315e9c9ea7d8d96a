#include "src/diagnostics/point_checks.hpp"

#include "src/base/errors.hpp"
#include "src/diagnostics/mix_ups.hpp"
#include "src/diagnostics/strain_checks.hpp"
#include "src/experiment/repeat_noise.hpp"

namespace voxfit {
namespace {

/// A few positions may repeat by chance, and with two steps of loading every second one does. More
/// than one in this many is no chance.
constexpr Index repeat_ratio = 4;
/// A false deformation of this share of the true one can move a modulus by as much, which is more
/// than most fits' other errors.
constexpr double most_systematic_share = 0.03;

void check_use(const MeasuredSpec& spec, const Measurement& measurement, Warnings& warnings) {
  const Index astray = measurement.dropped.outside - measurement.beyond_crop.size();
  if (astray > measurement.size()) {
    warn(warnings, code::stray_points,
         "{} of the {} points of {} miss the specimen; check their unit and frame, "
         "and give a 'window' if they are subvolumes",
         measurement.dropped.outside, measurement.dropped.outside + measurement.size(),
         spec.file.string());
  }
  const Index components = measurement.used.components.size();
  if (components < 3 && !spec.surface && !spec.names_components()) {
    warn(warnings, code::missing_components, "{} has only {} of the columns ux, uy and uz",
         spec.file.string(), components);
  }
  if (spec.surface && !measurement.used.surface) {
    warn(warnings, code::ignored_key,
         "{}: 'surface' is ignored, since {} has all three coordinates", spec.where,
         spec.file.string());
  }
  if (measurement.used.surface && measurement.sampler.averages()) {
    warn(
        warnings, code::window_on_surface,
        "{}: a 'window' reaches into the specimen, and a camera's subset does not. In bending that "
        "lowers the moduli; leave it out for points on a surface",
        spec.where);
  }
}

void check_window(const MeasuredSpec& spec, const Specimen& specimen, Warnings& warnings) {
  if (spec.window < specimen.box.sizes().maxCoeff()) return;
  warn(warnings, code::window_too_large,
       "{}: the 'window' is larger than the specimen. It is in mm, and {:g} voxels are {:.4g} mm",
       spec.where, spec.window, spec.window * specimen.mesh.spacing[0] / specimen.frame.coarsening);
}

/// Several steps of loading in one file would be fitted as their mean.
void check_repeats(const MeasuredSpec& spec, const Cloud& cloud, const fem::Mesh& mesh,
                   Warnings& warnings) {
  // To a hundredth of a voxel, in bins whose edges no usual grid lies on.
  std::vector<Point> places;
  places.reserve(cloud.size());
  for (const auto& point : cloud.positions.colwise())
    places.push_back(
        to_point((100 * point.array() / to_vector(mesh.spacing).array() + 0.3).floor()));
  std::ranges::sort(places);
  const Index repeats = std::ranges::unique(places).size();
  if (repeat_ratio * repeats <= places.size()) return;
  warn(warnings, code::repeated_points,
       "{} of the {} points of {} repeat an earlier position. If it holds several steps of "
       "loading, give each its own file and load",
       repeats, places.size(), spec.file.string());
}

void check_systematic(const Experiment& load, Warnings& warnings) {
  const double share = systematic_share(*load.observation);
  if (!(share > most_systematic_share)) return;
  const RepeatNoise& noise = *load.observation->measurement().noise;
  std::vector<std::string> kinds;
  if (const double strain = noise.false_strain().cwiseAbs().maxCoeff(); strain > 0)
    kinds.push_back(fmt::format("a false strain of up to {:.2g}", strain));
  for (const LayerOffsets& layers : noise.layers) {
    kinds.push_back(fmt::format("layers across {} that are offset by {:.2g} mm",
                                column_keys[layers.axis], layers.rms()));
  }
  warn(warnings, code::systematic_error,
       "{} was measured without load, and has {}. That is {:.0f}% of the deformation in load '{}', "
       "and more points will not average it out. Let the instrument settle, or load further",
       load.spec.measured.value().noise.value().string(), fmt::join(kinds, ", and "), 100 * share,
       load.name());
}

}  // namespace

void check_placement(const Experiment& experiment, const Table& table,
                     const Measurement& measurement, Warnings& warnings) {
  const MeasuredSpec& spec = experiment.spec.measured.value();
  const Specimen& specimen = *experiment.specimen;
  const std::string file = spec.file.string();
  if (measurement.dropped.zero > 0) {
    warn(warnings, code::zero_rows,
         "{} rows of {} have a displacement of exactly zero, and were dropped as failed "
         "points; keep_zeros = true keeps them",
         measurement.dropped.zero, file);
  }
  const MixUp mix_up = find_misplacement(spec, table, specimen.mesh, specimen.frame);
  const std::string spans =
      fmt::format("The points span {}, and the specimen {}", measurement.extent,
                  describe_extent(specimen.mesh, specimen.frame));
  if (measurement.size() == 0) {
    throw InputError(
        "{}: none of its {} points lies in the specimen. {}. {}", file, measurement.dropped.outside,
        spans,
        mix_up.text.empty() ? "Check 'unit', and the image's spacing and origin" : mix_up.text);
  }
  if (mix_up.certain)
    throw InputError("{}: most points miss the specimen. {}. {}", file, spans, mix_up.text);
  if (!mix_up.text.empty())
    warn(warnings, spec.is_field() ? code::field_header : code::misplaced_points, "{}: {}. {}",
         file, mix_up.text, spans);
  check_mean_strain(experiment, measurement.used, warnings);
}

void check_points(const Experiment& experiment, Warnings& warnings) {
  if (!experiment.spec.measured) return;
  const MeasuredSpec& spec = *experiment.spec.measured;
  check_use(spec, experiment.observation->measurement(), warnings);
  check_window(spec, *experiment.specimen, warnings);
  check_repeats(spec, experiment.observation->single_points(), experiment.mesh(), warnings);
  check_systematic(experiment, warnings);
}

}  // namespace voxfit
