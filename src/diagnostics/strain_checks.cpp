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
// Points in a soft or a stiff part alone may strain between these multiples of the whole.
constexpr double most_strain_ratio = 8;
constexpr double least_strain_ratio = 0.02;

/// The displacements' gradient in the mesh's frame, and the standard error of each column.
struct MeanGradient {
  Eigen::Matrix3d gradient;
  Eigen::Vector3d errors;
};

MeanGradient mean_gradient(const Cloud& cloud) {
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
  return {gradient, scatter * inverse.diagonal().cwiseSqrt()};
}

/// The strain that two opposite faces impose along their axis, where there are just those.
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
  const auto [gradient, errors] = mean_gradient(cloud);
  Index most = 0;
  if ((gradient.diagonal().cwiseAbs() - strain_errors * errors).maxCoeff(&most) > most_strain) {
    return warn(warnings, code::large_strain,
                "{}: its mean strain in {} is {:.3g}, far too much for linear elasticity; the "
                "displacements "
                "likely have a smaller unit than the positions: see 'displacement_unit'",
                file, column_keys[most], gradient(most, most));
  }
  const auto imposed = imposed_strain(experiment.spec, experiment.boundaries, experiment.mesh());
  if (!imposed || !cloud.covers(imposed->first)) return;
  const auto [axis, strain] = *imposed;
  // From here on, strains are in units of the imposed one.
  const double own = gradient(axis, axis) / strain;
  const double margin = strain_errors * errors(axis) / std::abs(strain);
  const std::string compared =
      fmt::format("{}: its mean strain in {} is {:.3g}, and the boundaries impose {:.3g}", file,
                  column_keys[axis], gradient(axis, axis), strain);
  for (const Index other : fem::Side{axis, true}.other_axes()) {
    const double normal = gradient(other, other) / strain;
    const double shear = std::abs((gradient(other, axis) + gradient(axis, other)) / strain);
    const double rival =
        std::max(normal, shear) - margin - strain_errors * errors(other) / std::abs(strain);
    if (rival > least_swapped_strain && rival > 2 * own)
      return warn(warnings, code::swapped_axes, "{}; {} and {} are likely swapped", compared,
                  column_keys[axis], column_keys[other]);
  }
  if (own < -margin) {
    warn(warnings, code::reversed_axis, "{}; the axis is likely reversed, or the two scans swapped",
         compared);
  } else if (own - margin > most_strain_ratio || own + margin < least_strain_ratio) {
    warn(warnings, code::strain_scale,
         "{}; check the unit of the displacements, and that image.spacing is in mm", compared);
  }
}

}  // namespace voxfit
