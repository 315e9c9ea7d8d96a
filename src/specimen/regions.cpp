#include "src/specimen/regions.hpp"

#include <numeric>

#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {

namespace {

/// An end is whole where its cross-section reaches this share of that a little further in. The
/// cross-section of trabecular bone varies by less from layer to layer.
constexpr double whole_section = 0.85;
/// Layers with less than this share of the usual cross-section are tips or specks.
constexpr double least_section = 0.2;
/// "A little further in" is one part in this many of the length, and at least three layers.
constexpr Index look_ahead_ratio = 20;

/// How many layers lie before the first whole cross-section, seen from a side.
Index roughness_of(const fem::Solid& solid, fem::Side side) {
  const auto [low, high] = fem::extent(solid.cells);
  Eigen::VectorXd sections = Eigen::VectorXd::Zero(high[side.axis] - low[side.axis] + 1);
  for (const fem::Cell& cell : solid.cells)
    ++sections(side.upper ? high[side.axis] - cell[side.axis] : cell[side.axis] - low[side.axis]);

  const Index layers = sections.size();
  const Index ahead = std::max<Index>(3, layers / look_ahead_ratio);
  const double least = least_section * median(sections);
  Index layer = 0;
  for (; 4 * layer < layers && layer + ahead < layers; ++layer) {
    if (sections(layer) >= std::max(least, whole_section * sections(layer + ahead))) break;
  }
  return layer;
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
    region = face_region(own, *spec.face, depth_of(spec, own, frame));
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

Index depth_of(const BoundarySpec& spec, const fem::Solid& solid, const Frame& frame) {
  const auto [axis, upper] = spec.face.value();
  const bool is_cut = std::ranges::any_of(frame.cuts, [&](const fem::Side& cut) {
    return cut.axis == spec.face->axis && cut.upper == spec.face->upper;
  });
  // The load enters a cut in its plane, and a measured boundary that held more would only stiffen
  // the struts behind it.
  const bool limited = is_cut && spec.measured != Triple<bool>{};
  if (!spec.finds_depth && !limited) return spec.depth;

  const Index rough = roughness_of(solid, *spec.face);
  const Index end = fem::extent(solid.cells)[upper ? 1 : 0][axis];
  const bool is_flat = rough == 0 && end == (upper ? solid.size[axis] - 1 : 0);
  // Blur shortens thin struts, so some end a voxel before the rest.
  const Index needed = is_flat ? 0 : rough + 1;
  return spec.finds_depth ? needed : std::min(spec.depth, needed);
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
    region = face_region(mesh, *spec.face, depth_of(spec, mesh, frame));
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
