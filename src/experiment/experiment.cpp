#include "src/experiment/experiment.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// A joint that tilts freely holds at most the load's force times this share of the specimen's
/// size.
constexpr double joint_friction = 1e-4;

/// `displacement = "measured"` drives the components that the measurement has.
void follow_measurement(const BoundarySpec& spec, const Cloud& cloud, fem::Boundary& boundary) {
  if (spec.measured == Triple<bool>{}) return;
  if (cloud.components.empty())
    throw InputError("{}: its displacement is \"measured\", and the load has no measurements",
                     spec.where);
  for (Index axis = 0; axis < 3; ++axis) {
    boundary.varying[axis] = spec.measured[axis] && cloud.covers(axis);
    if (!spec.measured[axis] || boundary.varying[axis]) continue;
    if (!spec.whatever_is_measured || spec.reaction[axis]) {
      throw InputError("{}: the measurement has no displacement along {}", spec.where,
                       column_keys[axis]);
    }
    boundary.displacement[axis].reset();
  }
  if (!boundary.varies())
    throw InputError("{}: the measured components run along none of the image's axes", spec.where);
}

std::vector<fem::Boundary> boundaries_of(const LoadSpec& spec, const Table& table,
                                         const Specimen& specimen) {
  const Cloud cloud = spec.measured ? place_points(*spec.measured, table, specimen.frame) : Cloud{};
  std::vector<fem::Boundary> boundaries;
  for (const BoundarySpec& boundary : spec.boundaries) {
    boundaries.push_back({boundary.name,
                          select_region(boundary, specimen.mesh, specimen.mesh.comm(),
                                        specimen.frame, specimen.phases),
                          boundary.displacement, boundary.force});
    follow_measurement(boundary, cloud, boundaries.back());
    if (!boundary.has_moment()) continue;
    boundaries.back().pivot = boundary.pivot
                                  ? specimen.frame.to_mesh(to_vector(*boundary.pivot))
                                  : to_point(centre_of(boundaries.back().region, specimen.mesh));
  }
  return boundaries;
}

/// The sigma of a moment that is 0 by design.
double sigma_of_joint(const LoadSpec& load, const BoundarySpec& platen, const Specimen& specimen) {
  double force = 0;
  for (const BoundarySpec& boundary : load.boundaries) {
    for (Index c = 0; c < 3; ++c)
      force = std::max(
          {force, std::abs(boundary.force[c]), std::abs(boundary.reaction[c].value_or(0))});
  }
  if (force == 0)
    throw InputError("{}: a free 'tilt' needs a 'reaction' or a 'force' in its load", platen.where);
  return joint_friction * force * specimen.box.sizes().maxCoeff();
}

fem::Loading loading_of(const LoadSpec& spec, const std::vector<fem::Boundary>& boundaries,
                        const fem::Mesh& mesh) {
  try {
    return {mesh, boundaries, spec.time ? fem::Regime::dynamics : fem::Regime::statics};
  } catch (const fem::ModelError& error) {
    throw InputError("{}: {}", spec.where, error.what());
  }
}

}  // namespace

Experiment::Experiment(LoadSpec load, const Table& table, SharedSpecimen body)
    : spec(std::move(load)),
      specimen(std::move(body)),
      boundaries(boundaries_of(spec, table, *specimen)),
      loading(loading_of(spec, boundaries, mesh())),
      platens(spec, boundaries, mesh(), loading) {
  for (BoundarySpec& boundary : spec.boundaries) {
    const Depth depth = boundary.face && !boundary.material
                            ? depth_of(boundary, mesh(), mesh().comm(), specimen->frame)
                            : Depth{boundary.depth, boundary.depth};
    boundary.depth = depth.layers;
    plays.push_back(depth.play);
  }
  for (Index row = 0; row < loading.reaction_rows(); ++row) {
    const BoundarySpec& boundary = spec.boundaries[&boundary_of(row) - boundaries.data()];
    const auto value = (is_moment(row) ? boundary.moment : boundary.reaction)[row % 3];
    const double sigma =
        (is_moment(row) ? boundary.moment_sigma : boundary.reaction_sigma)[row % 3];
    if (value)
      reactions.push_back(
          {row, *value, sigma > 0 ? sigma : sigma_of_joint(spec, boundary, *specimen)});
  }
}

const fem::Boundary& Experiment::boundary_of(Index row) const {
  if (!is_moment(row)) return boundaries[row / 3];
  Index before = row / 3 - boundaries.size();
  return *std::ranges::find_if(
      boundaries, [&](const fem::Boundary& own) { return own.pivot && before-- == 0; });
}

void Experiment::observe(Measurement measurement, Index parameter_count) {
  const MeasuredSpec& measured = spec.measured.value();
  // A robust loss weighs each point alone, and within a pool only a rigid motion is followed.
  if (measured.pool && measured.loss == Loss::squared && !spec.has_scan() &&
      (measured.rigid_motion || loading.free_motions().count() == 0))
    measurement.pool();
  observation = std::make_shared<const Observation>(measured, std::move(measurement), mesh(),
                                                    loading.free_motions(),
                                                    parameter_count + platens.shapes().cols());
  supports = {measured, boundaries, mesh(), *observation, loading};
}

void Experiment::observe_greys(Measurement measurement, Index parameter_count) {
  model_free = std::exchange(
      observation, std::make_shared<const Observation>(
                       spec.measured.value(), std::move(measurement), mesh(),
                       loading.free_motions(), parameter_count + platens.shapes().cols()));
}

Experiment Experiment::as_shown() const {
  Experiment shown = *this;
  if (model_free) shown.observation = model_free;
  return shown;
}

bool Experiment::knows_a_force() const {
  const auto tells = [&](const MeasuredReaction& own) {
    return !is_moment(own.row) || own.value != 0;
  };
  return std::ranges::any_of(reactions, tells) ||
         (is_measured() && !loading.whole_forces().entries.empty());
}

std::vector<std::string> Experiment::reaction_names() const {
  std::vector<std::string> names;
  names.reserve(loading.reaction_rows());
  for (Index row = 0; row < loading.reaction_rows(); ++row)
    names.push_back(fmt::format("{}.{}{}", boundary_of(row).name, is_moment(row) ? 'm' : 'f',
                                column_keys[row % 3]));
  return names;
}

Eigen::VectorXd Experiment::reaction_residuals(const std::vector<Point>& forces) const {
  return Eigen::VectorXd::NullaryExpr(reactions.size(), [&](Index r) {
    const auto& [row, value, sigma] = reactions[r];
    return (forces[row / 3][row % 3] - value) / sigma;
  });
}

Misfit Experiment::misfit(Eigen::VectorXd samples, const std::vector<Point>& forces) const {
  Misfit both = observation->misfit(std::move(samples));
  both.chi2 += reaction_residuals(forces).squaredNorm();
  for (const auto& [row, value, sigma] : reactions)
    both.signal = std::hypot(both.signal, forces[row / 3][row % 3] / sigma);
  return both;
}

}  // namespace voxfit
