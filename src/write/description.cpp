#include "src/write/description.hpp"

#include <fmt/format.h>

#include "src/specimen/map_cells.hpp"
#include "src/write/point_results.hpp"
#include "src/write/surface.hpp"

namespace voxfit {
namespace {

std::string describe(const Range& range) {
  return range.fitted() ? fmt::format("fitted from {:g} to {:g}", range.low, range.high)
                        : fmt::format("= {:g}", range.low);
}

std::string describe(const MaterialAxes& axes) {
  const auto row = [&](Index k) { return to_point(axes.rows.row(k).array() + 0.0); };
  if (axes.point) {
    return fmt::format("directions radial, around and along the line through [{:g}] along [{:.4g}]",
                       fmt::join(to_point(*axes.point), ", "), fmt::join(row(2), ", "));
  }
  return fmt::format("directions [{:.4g}], [{:.4g}] and [{:.4g}]", fmt::join(row(0), ", "),
                     fmt::join(row(1), ", "), fmt::join(row(2), ", "));
}

std::string describe_constants(const Specimen& specimen, Index material) {
  const MaterialSpec& spec = specimen.materials[material];
  std::vector<std::string> of_law;
  std::vector<std::string> parts;
  for (const Index c : spec.own_constants()) {
    const std::string_view key = spec.key(c);
    const std::string_view unit = kernels::material_constants[c].unit;
    if (const Index dot = key.find('.'); dot != std::string_view::npos) {
      of_law.push_back(fmt::format("{} {}", key.substr(dot + 1), describe(spec.constants[c])));
    } else if (const auto tie = spec.ties.find(c); tie != spec.ties.end()) {
      const auto& [other, constant, ratio] = tie->second;
      parts.push_back(fmt::format("{} = {:g} x {}", key, ratio,
                                  specimen.materials[other].parameter_name(constant)));
    } else if (c < Material::angle1 || spec.stiffness_entries() == kernels::tensor_entries) {
      parts.push_back(fmt::format("{} {}{}{}", key, describe(spec.constants[c]),
                                  unit.empty() ? "" : " ", unit));
    }
  }
  if (!spec.is_isotropic()) parts.push_back(describe(spec.axes));
  if (spec.map) {
    const auto& regions = specimen.map_cells->regions;
    const auto own = std::ranges::find(regions, material, &MapCells::Region::material);
    parts.push_back(fmt::format("E in each of {} cells of {:g} mm", own->count, own->edge));
  }
  if (!spec.law) return fmt::format("{}", fmt::join(parts, ", "));
  std::vector<double> densities;
  for (const Phase& phase : specimen.phases) {
    if (phase.material == material) densities.push_back(phase.density);
  }
  return fmt::format("{} densities from {:.4g} to {:.4g}, {} with {}, {}", densities.size(),
                     densities.front(), densities.back(), kernels::density_law,
                     fmt::join(of_law, ", "), fmt::join(parts, ", "));
}

std::string describe(const MeasuredSpec& spec, const Measurement& measurement,
                     const fem::Mesh& mesh) {
  std::vector<std::string> components;
  components.reserve(measurement.used.components.size());
  for (const Index c : measurement.used.components) components.emplace_back(column_keys[3 + c]);
  const auto [failed, zero, outside] = measurement.dropped;
  const Eigen::AlignedBox3d specimen = box_of(mesh);
  const Eigen::Vector3d covered = 100 * box_of(measurement.used.positions)
                                            .intersection(specimen)
                                            .sizes()
                                            .cwiseMax(0)
                                            .cwiseQuotient(specimen.sizes());
  return fmt::format(
      "  measured: {} at {} points, up to {:.3g} mm; sigma {}{}\n{}"
      "  dropped: {} points, of which {} failed in the correlation and {} lie outside the solid\n"
      "  the points span {}\n"
      "  overlap: those used cover {:.0f}% of the specimen along x, y and z\n",
      fmt::join(components, ", "), measurement.size(),
      measurement.used.values.lpNorm<Eigen::Infinity>(),
      spec.sigma ? fmt::format("{:g} mm", fmt::join(*spec.sigma, ", ")) : "is estimated",
      spec.window > 0 ? fmt::format("; windows of {:g} mm", spec.window) : "",
      describe_sampling(measurement), measurement.dropped.total(), failed + zero, outside,
      measurement.extent, fmt::join(covered, "%, "));
}

std::string describe(const Experiment& load) {
  const LoadSpec& spec = load.spec;
  std::string text = fmt::format("load {}\n", load.name());
  for (Index b = 0; b < load.boundaries.size(); ++b)
    text += fmt::format("  boundary {}: {} nodes, {}\n", load.boundaries[b].name,
                        load.boundaries[b].region.nodes.size(),
                        conditions_of(spec.boundaries[b], load.boundaries[b]));
  if (const auto& time = spec.time) {
    text += fmt::format("  time history: {} steps to {:g} s, with amplitudes from {:g} to {:g}\n",
                        time->steps, time->time_of(time->steps), time->amplitude_at(0),
                        time->amplitude_at(time->time_of(time->steps)));
  }
  if (const Index count = load.loading.free_motions().count(); count > 0) {
    text += fmt::format("  rigid motions left free: {}\n", count);
  }
  return spec.measured ? text + describe(*spec.measured, load.as_shown().observation->measurement(),
                                         load.mesh())
                       : text;
}

}  // namespace

std::string conditions_of(const BoundarySpec& spec, const fem::Boundary& boundary) {
  std::vector<std::string> parts;
  for (Index c = 0; c < 3; ++c) {
    const char* axis = column_keys[c];
    if (spec.measured[c] && boundary.displacement[c]) {
      parts.push_back(fmt::format("u{} as measured", axis));
    } else if (spec.platen[c]) {
      parts.push_back(fmt::format("u{} follows a platen", axis));
    } else if (boundary.displacement[c]) {
      parts.push_back(fmt::format("u{} = {:g} mm", axis, *boundary.displacement[c]));
    }
    if (spec.force[c] != 0)
      parts.push_back(fmt::format("force in {} = {:g} N", axis, spec.force[c]));
    if (spec.reaction[c])
      parts.push_back(fmt::format("reaction in {} = {:g} +- {:g} N", axis, *spec.reaction[c],
                                  spec.reaction_sigma[c]));
    if (spec.moment[c])
      parts.push_back(fmt::format("moment about {} = {:g} N mm", axis, *spec.moment[c]));
  }
  if (spec.finds_depth && !spec.material)
    parts.push_back(fmt::format("held to a depth of {}", spec.depth));
  return parts.empty() ? "no force" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe(const Problem& problem) {
  const Specimen& specimen = *problem.specimen;
  const fem::Mesh& mesh = specimen.mesh;
  std::string text = fmt::format(
      "image: {} voxels of {:g} mm\nspecimen: {} elements, {} nodes, {} loose voxels removed; {}\n",
      fmt::join(mesh.size, " x "), fmt::join(mesh.spacing, " x "), mesh.element_count(),
      mesh.node_count(), specimen.removed_voxels(), describe_extent(mesh, specimen.frame));
  for (Index m = 0; m < specimen.materials.size(); ++m) {
    text += fmt::format("material {}: {} elements, {}\n", specimen.materials[m].name,
                        specimen.element_counts[m], describe_constants(specimen, m));
  }
  if (specimen.surface) text += describe_surface(*specimen.surface);
  for (const Experiment& experiment : problem.experiments) text += describe(experiment);
  return text;
}

}  // namespace voxfit
