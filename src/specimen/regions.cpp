#include "src/specimen/regions.hpp"

#include "fem/mesh/shares.hpp"
#include "src/base/errors.hpp"
#include "src/specimen/contact.hpp"

namespace voxfit {

namespace {

fem::Solid material_of(const fem::Solid& solid, Index material,
                       std::span<const kernels::Phase> phases) {
  std::vector<fem::Id> elements;
  for (fem::Id e = 0; e < solid.element_count(); ++e) {
    const Index phase = solid.materials[e];
    if ((phases.empty() ? phase : phases[phase].material) == material) elements.push_back(e);
  }
  return select(solid, elements);
}

/// The corners of the elements that touch a box in the mesh's frame.
std::vector<fem::Cell> nodes_near(const Eigen::AlignedBox3d& box, const fem::Solid& solid) {
  const Eigen::Array3d low = box.min().array() / to_vector(solid.spacing).array() - 1.5;
  const Eigen::Array3d high = box.max().array() / to_vector(solid.spacing).array() + 0.5;
  std::vector<fem::Cell> nodes;
  for (const fem::Cell& cell : solid.cells) {
    bool near = true;
    for (Index axis = 0; axis < 3; ++axis)
      near &= low(axis) <= cell[axis] && cell[axis] <= high(axis);
    for (Index k = 0; k < 8 && near; ++k) nodes.push_back(fem::corner_of(cell, k));
  }
  fem::make_set(nodes);
  return nodes;
}

Eigen::AlignedBox3d box_between(const std::array<fem::Cell, 2>& nodes, const fem::Solid& solid) {
  return {to_vector(solid.position(nodes[0])), to_vector(solid.position(nodes[1]))};
}

Eigen::Affine3d to_physical(const Frame& frame) {
  return Eigen::Translation3d(frame.corner) * frame.axes;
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

Eigen::AlignedBox3d box_of(const fem::Mesh& mesh) { return box_between(mesh.ends, mesh); }

std::string describe_extent(const fem::Mesh& mesh, const Frame& frame) {
  return describe_box(box_of(mesh).transformed(to_physical(frame)));
}

Depth depth_of(const BoundarySpec& spec, const fem::Solid& solid, const fem::Communicator& comm,
               const Frame& frame) {
  const fem::Side face = spec.face.value();
  if (spec.finds_depth) {
    const Contact contact = find_contact(solid, comm, face);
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

fem::Region select_region(const BoundarySpec& spec, const fem::Solid& solid,
                          const fem::Communicator& comm, const Frame& frame,
                          std::span<const kernels::Phase> phases) {
  const fem::Solid one_material =
      spec.material ? material_of(solid, *spec.material, phases) : fem::Solid{};
  const fem::Solid& own = spec.material ? one_material : solid;
  fem::Region region;
  if (spec.face) {
    region = spec.finds_depth
                 ? face_region(find_contact(own, comm, *spec.face).voxels, *spec.face)
                 : face_region(own, *spec.face, depth_of(spec, own, comm, frame).layers, comm);
    if (!spec.box) return region;
  }

  auto ends = fem::extent(solid.cells, comm);
  ends[1] = fem::corner_of(ends[1], 7);
  const Eigen::AlignedBox3d whole = box_between(ends, solid).transformed(to_physical(frame));
  const Eigen::Vector3d margin =
      Eigen::Vector3d::Constant(fem::inside_tolerance * std::ranges::min(solid.spacing));
  Eigen::AlignedBox3d box = whole;
  if (spec.box) box = {to_vector((*spec.box)[0]), to_vector((*spec.box)[1])};
  box = {box.min().cwiseMax(whole.min()) - margin, box.max().cwiseMin(whole.max()) + margin};

  std::vector<fem::Cell> nodes = std::move(region.nodes);
  if (!spec.face) nodes = nodes_near(box.transformed(to_physical(frame).inverse()), own);
  std::erase_if(nodes, [&](const fem::Cell& node) {
    return !box.contains(frame.to_physical(solid.position(node)));
  });
  if (!spec.face && !comm.alone()) {
    nodes = comm.gather(std::move(nodes));
    fem::make_set(nodes);
  }
  if (nodes.empty())
    throw InputError("{}: no node lies in its box; the specimen spans {}", spec.where,
                     describe_box(whole));
  return node_region(solid, std::move(nodes), comm);
}

}  // namespace voxfit
