#include "src/diagnostics/strain_checks.hpp"

#include "fem/dense/algebra.hpp"

namespace voxfit {
namespace {

/// A gradient has twelve unknowns, and its error needs some points more.
constexpr Index fewest_strain_points = 20;
/// Each strain gets the benefit of this many standard errors.
constexpr double strain_errors = 5;
/// No test that a linear model is meant for goes this far, and a wrong unit gives much more.
constexpr double most_strain = 0.3;
/// Poisson's effect has the opposite sign, so this share of the imposed strain on another axis is
/// not the material's doing.
constexpr double least_swapped_strain = 0.3;
/// A sound specimen shows about all of the imposed strain, and one with swapped or reversed axes
/// less than these shares of it.
constexpr double most_strain_if_swapped = 0.5;
constexpr double most_strain_if_reversed = -0.25;
// The points may stretch between these multiples of the ends' travel, since bending levers them and
// the ends may be soft.
constexpr double most_strain_ratio = 8;
constexpr double least_strain_ratio = 0.02;
/// Points that span this share of the specimen along each axis do not just see one side of a bend.
constexpr double least_spanned_share = 0.6;
/// Points that spread along an axis by less than this share of their widest spread lie on a
/// surface.
constexpr double least_spread_share = 0.02;
/// A body of one material that fills this share of its box strains alike everywhere.
constexpr double plain_volume_fraction = 0.9;

/// The points' mean strain in the mesh's frame, which no rigid turn changes.
struct MeanStrain {
  /// Stretches less 1 on the diagonal, and engineering shear strains beside it.
  Eigen::Matrix3d strain;
  /// For each axis. Infinite where the points do not tell the strain along it.
  Eigen::Vector3d errors;
};

MeanStrain mean_strain(const Cloud& cloud) {
  const auto centred = [](const Eigen::MatrixXd& columns) -> Eigen::MatrixXd {
    return columns.colwise() - Eigen::VectorXd(columns.rowwise().mean());
  };
  const Eigen::MatrixXd x = centred(cloud.positions);
  const Eigen::MatrixXd u = dense::times(cloud.directions, centred(cloud.values));
  Eigen::MatrixXd moments = dense::times_transposed(x, x);
  moments.diagonal().array() += 1e-9 * moments.trace() + 1e-200;
  const Eigen::MatrixXd inverse = dense::inverse(moments);
  const Eigen::MatrixXd gradient = dense::times(dense::times_transposed(u, x), inverse);
  const double scatter =
      (u - dense::times(gradient, x)).norm() / std::sqrt(static_cast<double>(cloud.values.size()));

  const Eigen::MatrixXd deformation = gradient + Eigen::MatrixXd::Identity(3, 3);
  MeanStrain mean{dense::transposed_times(deformation, deformation), {}};
  const double widest = std::sqrt(moments.diagonal().maxCoeff());
  for (Index axis = 0; axis < 3; ++axis) {
    mean.strain(axis, axis) = std::sqrt(mean.strain(axis, axis)) - 1;
    const double spread = 1 / std::sqrt(inverse(axis, axis));
    mean.errors(axis) = spread > least_spread_share * widest ? scatter / spread : HUGE_VAL;
  }
  return mean;
}

/// Whether the points' mean strain must be about that of the whole specimen. It need not be where
/// they lie in one part or one material of a specimen that is not uniform.
bool stand_for_the_whole(const Cloud& cloud, const Specimen& specimen) {
  if (specimen.terms.groups().size() == 1 && !specimen.map_cells &&
      specimen.volume_fraction(specimen.elements) > plain_volume_fraction)
    return true;
  const Eigen::Vector3d spanned = box_of(cloud.positions).sizes();
  if ((spanned - least_spanned_share * specimen.box.sizes()).minCoeff() < 0) return false;
  std::vector<bool> seen(specimen.materials.size());
  const Locator locator(specimen.mesh, cloud);
  for (const auto& point : cloud.positions.colwise()) {
    if (const auto location = locator(point))
      seen[specimen.phases[locator.solid().materials[location->element]].material] = true;
    if (std::ranges::count(seen, false) == 0) return true;
  }
  return false;
}

/// The strain that two whole opposite faces impose along their axis, where there are just those.
std::optional<std::pair<Index, double>> imposed_strain(const LoadSpec& load,
                                                       const std::vector<fem::Boundary>& boundaries,
                                                       const fem::Mesh& mesh) {
  if (boundaries.size() != 2 || load.has_platen() || boundaries[0].varies() ||
      boundaries[1].varies())
    return std::nullopt;
  const auto& first = load.boundaries[0];
  const auto& second = load.boundaries[1];
  if (!first.face || !second.face || first.face->axis != second.face->axis ||
      first.face->upper == second.face->upper)
    return std::nullopt;
  if (first.box || second.box || first.is_platen() || second.is_platen()) return std::nullopt;
  const Index axis = first.face->axis;
  if (!first.displacement[axis] || !second.displacement[axis]) return std::nullopt;
  const double stretch =
      (*first.displacement[axis] - *second.displacement[axis]) * (first.face->upper ? 1 : -1);
  for (Index c = 0; c < 3; ++c) {
    const bool sheared =
        c != axis && (first.displacement[c].value_or(0) != second.displacement[c].value_or(0) ||
                      first.force[c] != 0 || second.force[c] != 0);
    if (sheared || stretch == 0) return std::nullopt;
  }
  return std::pair(axis, stretch / box_of(mesh).sizes()(axis));
}

}  // namespace

void check_mean_strain(const Experiment& experiment, const Cloud& cloud, Warnings& warnings) {
  if (cloud.size() < fewest_strain_points) return;
  const std::string file = experiment.spec.measured.value().file.string();
  const auto [measured, errors] = mean_strain(cloud);
  Index most = 0;
  if ((measured.diagonal().cwiseAbs() - strain_errors * errors).maxCoeff(&most) > most_strain) {
    return warn(
        warnings, code::large_strain,
        "{}: its mean strain in {} is {:.3g}, far too much for linear elasticity; the "
        "displacements likely have a smaller unit than the positions: see 'displacement_unit'",
        file, column_keys[most], measured(most, most));
  }
  const auto imposed = imposed_strain(experiment.spec, experiment.boundaries, experiment.mesh());
  if (!imposed || !cloud.covers(imposed->first)) return;
  const auto [axis, strain] = *imposed;
  // From here on, strains are in units of the imposed one.
  const double own = measured(axis, axis) / strain;
  const double margin = strain_errors * errors(axis) / std::abs(strain);
  const std::string compared =
      fmt::format("{}: its mean strain in {} is {:.3g}, and the boundaries impose {:.3g}", file,
                  column_keys[axis], measured(axis, axis), strain);
  const Specimen& specimen = *experiment.specimen;
  const bool whole = stand_for_the_whole(cloud, specimen);
  for (const Index other : fem::Side{axis, true}.other_axes()) {
    const double normal = measured(other, other) / strain;
    const double shear = std::abs(measured(other, axis) / strain);
    const double rival =
        std::max(normal, shear) - margin - strain_errors * errors(other) / std::abs(strain);
    if (whole && own < most_strain_if_swapped && rival > least_swapped_strain && rival > 2 * own)
      return warn(warnings, code::swapped_axes, "{}; {} and {} are likely swapped", compared,
                  column_keys[axis], column_keys[other]);
  }
  // A soft part may take up all of the travel, but no more.
  const double length = box_of(cloud.positions).sizes()(axis) / specimen.box.sizes()(axis);
  const double least_travel = (std::abs(own) - margin) * (whole ? 1 : length);
  if (whole && own + margin < most_strain_if_reversed) {
    warn(warnings, code::reversed_axis,
         "{}; the axis is likely reversed, or the two scans swapped, which inverse = true undoes",
         compared);
  } else if (least_travel > most_strain_ratio ||
             (whole && std::abs(own) + margin < least_strain_ratio)) {
    warn(warnings, code::strain_scale,
         "{}; check the unit of the displacements, and that image.spacing is in mm", compared);
  }
}

}  // namespace voxfit
