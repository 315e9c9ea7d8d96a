#include "src/model/measurement.hpp"

#include <Eigen/Geometry>

#include "src/errors.hpp"

namespace voxfit {
namespace {

std::string describe_box(const Eigen::AlignedBox3d& box, std::optional<Index> skipped_axis = {}) {
  std::vector<std::string> spans;
  for (Index axis = 0; axis < 3; ++axis) {
    if (axis == skipped_axis) continue;
    spans.push_back(
        fmt::format("{} {:.5g} to {:.5g}", column_keys[axis], box.min()(axis), box.max()(axis)));
  }
  return fmt::format("{} mm", fmt::join(spans, ", "));
}

/// The side on whose surface the points lie, where the table lacks one coordinate.
std::optional<fem::Side> surface_of(const MeasuredSpec& spec, const Table& table,
                                    const Eigen::Matrix3d& steps_in_mesh) {
  std::vector<Index> missing;
  for (Index axis = 0; axis < 3; ++axis) {
    if (table.columns[axis].empty()) missing.push_back(axis);
  }
  if (missing.empty()) return std::nullopt;
  if (!spec.surface || missing.size() > 1) {
    throw InputError("{}: {} has no column '{}'; name it in 'columns'{}", spec.where,
                     spec.file.string(), column_keys[missing[0]],
                     missing.size() > 1 ? "" : ", or give the 'surface' that the points lie on");
  }
  if (std::abs(steps_in_mesh.col(missing[0]).normalized()(spec.surface->axis)) < 1 - 1e-9) {
    throw InputError("{}: the missing coordinate {} does not run along the normal of 'surface'",
                     spec.where, column_keys[missing[0]]);
  }
  return spec.surface;
}

}  // namespace

Eigen::VectorXd Measurement::sample(const fem::Mesh& mesh, const fem::Field& field) const {
  Eigen::Matrix3Xd vectors(3, locations.size());
  for (Index p = 0; p < locations.size(); ++p) {
    vectors.col(p) = to_vector(interpolate(mesh, field, locations[p]));
  }
  return directions.transpose().lazyProduct(vectors).reshaped();
}

Table read_measured_table(const MeasuredSpec& spec) {
  const bool names_components = spec.columns[3] || spec.columns[4] || spec.columns[5];
  const bool names_coordinates = spec.columns[0] || spec.columns[1] || spec.columns[2];
  std::vector<WantedColumn> wanted;
  std::vector<Index> keys;
  for (Index key = 0; key < column_keys.size(); ++key) {
    const bool on_surface = spec.surface && spec.surface->axis == key;
    if (spec.columns[key]) {
      wanted.push_back({*spec.columns[key], true, true});
    } else if (key < 3 ? on_surface && names_coordinates : names_components) {
      continue;
    } else {
      // Voxel indices need not run along the surface's axis, so any coordinate may be the absent
      // one.
      const bool optional = key >= 3 || on_surface || (spec.surface && !spec.unit);
      wanted.push_back({column_keys[key], !optional, false});
    }
    keys.push_back(key);
  }
  Table found = read_table(spec.file, wanted);
  Table table{std::vector<std::vector<double>>(column_keys.size()), std::move(found.lines)};
  for (Index i = 0; i < keys.size(); ++i) table.columns[keys[i]] = std::move(found.columns[i]);
  return table;
}

Measurement place_measurement(const MeasuredSpec& spec, const Table& table, const fem::Mesh& mesh,
                              const Frame& frame) {
  const Eigen::Matrix3d steps =
      spec.unit ? Eigen::Matrix3d(*spec.unit * Eigen::Matrix3d::Identity()) : frame.voxel_steps;
  const Eigen::Vector3d zero = spec.unit ? Eigen::Vector3d::Zero() : frame.first_voxel;
  const Eigen::Matrix3d steps_in_mesh = frame.axes.transpose() * steps;
  const auto side = surface_of(spec, table, steps_in_mesh);
  const auto surface = side ? std::optional(fem::Surface(mesh, *side)) : std::nullopt;

  Measurement measurement;
  for (Index c = 0; c < 3; ++c) {
    if (!table.columns[3 + c].empty()) measurement.components.push_back(c);
  }
  if (measurement.components.empty()) {
    throw InputError("{}: {} has no column ux, uy or uz; name the displacements in 'columns'",
                     spec.where, spec.file.string());
  }
  measurement.directions = steps_in_mesh(Eigen::all, measurement.components).colwise().normalized();

  std::vector<double> values;
  Eigen::AlignedBox3d extent;
  for (Index row = 0; row < table.lines.size(); ++row) {
    Eigen::Vector<double, 6> numbers;
    for (Index key = 0; key < 6; ++key)
      numbers(key) = table.columns[key].empty() ? 0 : table.columns[key][row];
    if (!numbers.allFinite()) {
      ++measurement.failed;
      continue;
    }
    const Eigen::Vector3d position = zero + steps * numbers.head<3>();
    extent.extend(position);
    const auto location =
        surface ? surface->locate(frame.to_mesh(position)) : locate(mesh, frame.to_mesh(position));
    if (!location) {
      ++measurement.outside;
      continue;
    }
    measurement.locations.push_back(*location);
    for (const Index c : measurement.components)
      values.push_back(numbers(3 + c) * steps.col(c).norm());
  }
  if (extent.isEmpty()) throw InputError("{}: every row has a blank or NaN", spec.file.string());
  if (values.empty()) {
    throw InputError(
        "{}: none of its {} points lies in the specimen. The points span {}, and the specimen {}. "
        "Check 'unit', and the image's spacing and origin",
        spec.file.string(), measurement.outside,
        describe_box(extent, side ? std::optional(side->axis) : std::nullopt),
        describe_extent(mesh, frame));
  }
  measurement.values = Eigen::VectorXd::Map(values.data(), std::ssize(values));
  return measurement;
}

std::string describe_extent(const fem::Mesh& mesh, const Frame& frame) {
  const auto ends = fem::extent(mesh.nodes);
  Eigen::AlignedBox3d box;
  for (Index k = 0; k < 8; ++k) {
    Point corner{};
    for (Index axis = 0; axis < 3; ++axis)
      corner[axis] = ends[k >> axis & 1][axis] * mesh.spacing[axis];
    // Rounding would print a corner at zero as 1e-17.
    box.extend(Eigen::Vector3d((frame.to_physical(corner) * 1e12).array().round() / 1e12 + 0.0));
  }
  return describe_box(box);
}

}  // namespace voxfit
