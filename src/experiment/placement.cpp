#include "src/experiment/placement.hpp"

#include "fem/dense/algebra.hpp"
#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// From the voxels that a table counts to physical space. A field has a header, and so was made by
/// a program that stacks slices by their positions.
Eigen::Affine3d indices_to_space(const MeasuredSpec& spec, const Frame& frame) {
  Eigen::Affine3d map =
      Eigen::Translation3d(frame.first_voxel) * Eigen::Affine3d(frame.voxel_steps);
  if (frame.counts_down && !spec.is_field()) {
    map.translate(Eigen::Vector3d(0, 0, static_cast<double>(frame.file_size[2] - 1)));
    map.scale(Eigen::Vector3d(1, 1, -1));
  }
  return map;
}

/// The scan's indices at a table's (0, 0, 0).
Eigen::Vector3d first_indices(const MeasuredSpec& spec, const Frame& frame) {
  // A binned voxel is centred among those that it merges.
  Eigen::Vector3d indices = Eigen::Vector3d::Constant((spec.binning - 1) / 2 -
                                                      spec.binning * spec.first_index.value_or(0));
  if (spec.format == nullptr || spec.transform) return indices;
  for (Index axis = 0; axis < 3 && spec.format->centres_bins && spec.binning > 1; ++axis)
    indices(axis) +=
        std::floor(std::fmod(static_cast<double>(frame.file_size[axis]), spec.binning) / 2);
  if (spec.format->numbers_slices && !spec.first_index && spec.binning == 1)
    indices.z() -= frame.first_number;
  return indices;
}

/// From a unit's numbers to a displacement in physical space.
Eigen::Matrix3d steps_of(const Unit& unit, const MeasuredSpec& spec, const Frame& frame) {
  const Eigen::Matrix3d steps =
      unit.voxels ? Eigen::Matrix3d(spec.binning * indices_to_space(spec, frame).linear())
                  : Eigen::Matrix3d(unit.millimetres * Eigen::Matrix3d::Identity());
  return spec.transform ? spec.transform->linear() * steps : steps;
}

/// Where the file's (0, 0, 0) lies in physical space.
Eigen::Vector3d zero_of(const MeasuredSpec& spec, const Frame& frame) {
  Eigen::Vector3d zero = Eigen::Vector3d::Zero();
  if (spec.unit.voxels) zero = indices_to_space(spec, frame) * first_indices(spec, frame);
  return spec.transform ? *spec.transform * zero : zero;
}

std::optional<fem::Side> surface_of(const MeasuredSpec& spec, const Table& table,
                                    const Eigen::Matrix3d& steps_in_mesh) {
  std::vector<Index> missing;
  for (Index axis = 0; axis < 3; ++axis) {
    if (table.columns[axis].empty()) missing.push_back(axis);
  }
  if (missing.empty())
    return spec.format != nullptr && spec.format->on_surface ? spec.surface : std::nullopt;
  if (!spec.surface || missing.size() > 1) {
    throw InputError("{}: {} has no column '{}'; name it in 'columns'{}", spec.where,
                     spec.file.string(), column_keys[missing[0]],
                     missing.size() > 1 ? "" : ", or give the 'surface' that the points lie on");
  }
  if (std::abs(steps_in_mesh.col(missing[0]).normalized()(spec.surface->axis)) < 1 - 1e-6) {
    throw InputError("{}: the missing coordinate {} does not run along the normal of 'surface'",
                     spec.where, column_keys[missing[0]]);
  }
  return spec.surface;
}

std::vector<Index> components_of(const MeasuredSpec& spec, const Table& table) {
  std::vector<Index> components;
  for (Index c = 0; c < 3; ++c) {
    if (!table.columns[3 + c].empty()) {
      components.push_back(c);
    } else if (spec.deformed && !table.columns[c].empty() && !spec.surface) {
      throw InputError("{}: deformed positions need '{}' to be traced back", spec.where,
                       column_keys[3 + c]);
    }
  }
  if (components.empty()) {
    throw InputError("{}: {} has no column ux, uy or uz; name the displacements in 'columns'",
                     spec.where, spec.file.string());
  }
  return components;
}

/// A transform may be rounded or sheared, and components must be at right angles.
Eigen::Matrix3d orthonormal(Eigen::Matrix3d vectors) {
  for (Index c = 0; c < 3; ++c) {
    for (Index before = 0; before < c; ++before)
      vectors.col(c) -= vectors.col(before).dot(vectors.col(c)) * vectors.col(before);
    vectors.col(c).normalize();
  }
  return vectors;
}

}  // namespace

Eigen::MatrixXd Cloud::to_physical(const Frame& frame) const {
  const Eigen::MatrixXd turn = Eigen::Matrix3Xd(frame.axes * directions)(components, Eigen::all);
  return turn.isUnitary(1e-6) ? turn : Eigen::MatrixXd::Identity(turn.rows(), turn.cols());
}

Cloud Cloud::subset(const std::vector<Index>& points) const {
  return {components, directions, positions(Eigen::all, points), values(Eigen::all, points),
          surface};
}

Cloud Cloud::moved(const Eigen::Isometry3d& motion) const {
  return {components, dense::times(motion.linear(), directions),
          dense::times(motion.linear(), positions).colwise() + motion.translation(), values,
          surface};
}

Cloud place_points(const MeasuredSpec& spec, const Table& table, const Frame& frame) {
  const Eigen::Matrix3d steps = frame.axes.transpose() * steps_of(spec.unit, spec, frame);
  const Eigen::Matrix3d moves =
      frame.axes.transpose() * steps_of(spec.displacement_unit.value_or(spec.unit), spec, frame);
  const Eigen::Vector3d zero = to_vector(frame.to_mesh(zero_of(spec, frame)));
  Cloud cloud;
  cloud.surface = surface_of(spec, table, steps);
  cloud.components = components_of(spec, table);
  cloud.directions = orthonormal(moves)(Eigen::all, cloud.components);

  Eigen::Matrix3Xd moved(3, table.lines.size());
  cloud.positions.resizeLike(moved);
  Index count = 0;
  for (Index row = 0; row < table.lines.size(); ++row) {
    Eigen::Vector<double, 6> numbers;
    for (Index key = 0; key < 6; ++key)
      numbers(key) = table.columns[key].empty() ? 0 : table.columns[key][row];
    if (!numbers.allFinite()) continue;
    moved.col(count) = (spec.inverse ? -1 : 1) * (moves * numbers.tail<3>());
    cloud.positions.col(count++) = zero + steps * numbers.head<3>();
  }
  cloud.positions.conservativeResize(3, count);
  if (spec.deformed) cloud.positions -= moved.leftCols(count);
  cloud.values = dense::transposed_times(cloud.directions, moved.leftCols(count));
  return cloud;
}

Locator::Locator(const fem::Mesh& mesh, const Cloud& cloud) : solid_(&mesh) {
  if (!mesh.comm().alone()) {
    gathered_ = std::make_shared<const fem::Solid>(cloud.surface
                                                       ? skin_of(mesh, *cloud.surface, mesh.comm())
                                                       : solid_around(mesh, cloud.positions));
    solid_ = gathered_.get();
  }
  if (cloud.surface) surface_.emplace(*solid_, *cloud.surface);
}

std::string describe_extent(const Cloud& cloud, const Frame& frame) {
  return describe_box(box_of((frame.axes * cloud.positions).colwise() + frame.corner),
                      cloud.surface);
}

}  // namespace voxfit
