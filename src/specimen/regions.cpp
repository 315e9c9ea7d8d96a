#include "src/specimen/regions.hpp"

#include <numeric>

#include "src/base/errors.hpp"
#include "src/specimen/contact.hpp"

namespace voxfit {

namespace {

fem::Region end_region(const BoundarySpec& spec, const fem::Mesh& mesh, const Frame& frame) {
  const fem::Side side = spec.face.value();
  if (spec.finds_depth) return face_region(mesh, side, find_contact(mesh, side).elements);
  return face_region(mesh, side, depth_of(spec, mesh, frame).layers);
}

/// The face of one material, or all of its nodes.
fem::Region material_region(const BoundarySpec& spec, const fem::Mesh& mesh, const Frame& frame,
                            std::span<const kernels::Phase> phases) {
  fem::Solid solid{mesh.size, mesh.spacing, 1, {}, {}};
  for (Index e = 0; e < mesh.element_count(); ++e) {
    const Index phase = mesh.materials[e];
    if ((phases.empty() ? phase : phases[phase].material) == spec.material)
      solid.cells.push_back(mesh.cells[e]);
  }
  solid.materials.resize(solid.cells.size());
  const fem::Mesh own(std::move(solid));

  fem::Region region;
  if (spec.face) {
    region = end_region(spec, own, frame);
  } else {
    region.nodes.resize(own.node_count());
    std::iota(region.nodes.begin(), region.nodes.end(), 0);
  }
  for (fem::Id& node : region.nodes) {
    node = static_cast<fem::Id>(
        std::ranges::lower_bound(mesh.nodes, fem::sort_key(own.nodes[node]), {}, fem::sort_key) -
        mesh.nodes.begin());
  }
  return spec.face ? region : node_region(mesh, std::move(region.nodes));
}

}  // namespace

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

Depth depth_of(const BoundarySpec& spec, const fem::Solid& solid, const Frame& frame) {
  const fem::Side face = spec.face.value();
  if (spec.finds_depth) {
    const Contact contact = find_contact(solid, face);
    return {contact.depth, contact.play};
  }
  const bool is_cut = std::ranges::any_of(frame.cuts, [&](const fem::Side& cut) {
    return cut.axis == face.axis && cut.upper == face.upper;
  });
  // The load enters a cut in its plane, and a measured boundary that held more would only stiffen
  // the struts behind it.
  const Index depth = is_cut && spec.measured != Triple<bool>{} ? 0 : spec.depth;
  return {depth, depth};
}

fem::Region select_region(const BoundarySpec& spec, const fem::Mesh& mesh, const Frame& frame,
                          std::span<const kernels::Phase> phases) {
  const double margin = fem::inside_tolerance * to_vector(mesh.spacing).minCoeff();
  const auto in_box = [&](Index node) {
    if (!spec.box) return true;
    const Eigen::Array3d position = frame.to_physical(mesh.position(node));
    return (position >= to_vector((*spec.box)[0]).array() - margin).all() &&
           (position <= to_vector((*spec.box)[1]).array() + margin).all();
  };
  fem::Region region;
  if (spec.material) {
    region = material_region(spec, mesh, frame, phases);
  } else if (spec.face) {
    region = end_region(spec, mesh, frame);
  }
  if (!spec.box) return region;

  for (fem::Id node = 0; node < mesh.node_count() && !spec.face && !spec.material; ++node) {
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
