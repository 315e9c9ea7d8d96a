#include "src/specimen/regions.hpp"

#include "src/base/errors.hpp"

namespace voxfit {

std::string describe_box(const Eigen::AlignedBox3d& box, std::optional<fem::Side> surface) {
  // Rounding would print a corner at zero as 1e-17.
  const auto tidy = [](double value) { return std::round(value * 1e12) / 1e12 + 0.0; };
  std::vector<std::string> spans;
  for (Index axis = 0; axis < 3; ++axis) {
    if (surface && surface->axis == axis) continue;
    spans.push_back(fmt::format("{} {:.5g} to {:.5g}", column_keys[axis], tidy(box.min()(axis)),
                                tidy(box.max()(axis))));
  }
  return fmt::format("{} mm", fmt::join(spans, ", "));
}

Eigen::AlignedBox3d box_of(const Eigen::Matrix3Xd& points) {
  Eigen::AlignedBox3d box;
  for (const auto& point : points.colwise()) box.extend(point);
  return box;
}

Eigen::AlignedBox3d box_of(const fem::Mesh& mesh) {
  Eigen::AlignedBox3d box;
  for (const fem::Cell& end : fem::extent(mesh.nodes)) {
    box.extend(Eigen::Vector3d(end[0], end[1], end[2]).cwiseProduct(to_vector(mesh.spacing)));
  }
  return box;
}

std::string describe_extent(const fem::Mesh& mesh, const Frame& frame) {
  return describe_box(box_of(mesh).transformed(Eigen::Translation3d(frame.corner) * frame.axes));
}

fem::Region select_region(const BoundarySpec& spec, const fem::Mesh& mesh, const Frame& frame) {
  const double margin = fem::inside_tolerance * to_vector(mesh.spacing).minCoeff();
  const auto in_box = [&](Index node) {
    if (!spec.box) return true;
    const Eigen::Array3d position = frame.to_physical(mesh.position(node));
    return (position >= to_vector((*spec.box)[0]).array() - margin).all() &&
           (position <= to_vector((*spec.box)[1]).array() + margin).all();
  };
  fem::Region region;
  if (spec.face) region = face_region(mesh, *spec.face, spec.depth);
  if (!spec.box) return region;

  for (fem::Id node = 0; node < mesh.node_count() && !spec.face; ++node) {
    if (in_box(node)) region.nodes.push_back(node);
  }
  std::erase_if(region.nodes, [&](fem::Id node) { return !in_box(node); });
  if (region.nodes.empty()) {
    throw InputError("{}: no node lies in its box; the specimen spans {}", spec.where,
                     describe_extent(mesh, frame));
  }
  return node_region(mesh, std::move(region.nodes));
}

}  // namespace voxfit
