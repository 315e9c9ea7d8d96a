#include "src/experiment/experiment.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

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
    boundaries.push_back({boundary.name, select_region(boundary, specimen.mesh, specimen.frame),
                          boundary.displacement, boundary.force});
    follow_measurement(boundary, cloud, boundaries.back());
  }
  return boundaries;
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
      loading(loading_of(spec, boundaries, mesh())) {
  for (Index row = 0; row < loading.reaction_rows(); ++row) {
    const BoundarySpec& boundary = spec.boundaries[row / 3];
    if (const auto value = boundary.reaction[row % 3])
      reactions.push_back({row, *value, boundary.reaction_sigma});
  }
}

void Experiment::observe(Measurement measurement, Index parameter_count) {
  const MeasuredSpec& measured = spec.measured.value();
  observation = std::make_shared<const Observation>(measured, std::move(measurement), mesh(),
                                                    loading.free_motions(), parameter_count);
  supports = {measured, boundaries, mesh(), *observation, loading};
}

void Experiment::confine(const fem::Submesh& share, SharedSpecimen body) {
  specimen = std::move(body);
  loading.confine(share);
  const auto confined = std::make_shared<Observation>(*observation);
  confined->confine(share);
  observation = confined;
  for (fem::Boundary& boundary : boundaries) {
    const fem::Region whole = std::exchange(boundary.region, {});
    for (Index i = 0; i < whole.nodes.size(); ++i) {
      const fem::Id node = share.owned_node_of(whole.nodes[i]);
      if (node == fem::no_id) continue;
      boundary.region.nodes.push_back(node);
      boundary.region.areas.push_back(whole.areas[i]);
    }
  }
}

bool Experiment::knows_a_force() const {
  return !reactions.empty() || (is_measured() && !loading.whole_forces().entries.empty());
}

std::vector<std::string> Experiment::reaction_names() const {
  std::vector<std::string> names;
  names.reserve(loading.reaction_rows());
  for (Index row = 0; row < loading.reaction_rows(); ++row)
    names.push_back(fmt::format("{}.f{}", boundaries[row / 3].name, column_keys[row % 3]));
  return names;
}

Eigen::VectorXd Experiment::reaction_residuals(const std::vector<Point>& forces) const {
  return Eigen::VectorXd::NullaryExpr(reactions.size(), [&](Index r) {
    const auto& [row, value, sigma] = reactions[r];
    return (forces[row / 3][row % 3] - value) / sigma;
  });
}

Misfit Experiment::misfit(const fem::Field& displacements, const std::vector<Point>& forces) const {
  Misfit both = observation->misfit(mesh(), displacements);
  both.chi2 += reaction_residuals(forces).squaredNorm();
  for (const auto& [row, value, sigma] : reactions)
    both.signal = std::hypot(both.signal, forces[row / 3][row % 3] / sigma);
  return both;
}

}  // namespace voxfit
