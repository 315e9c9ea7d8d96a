#include "src/diagnostics/experiment_checks.hpp"

#include <algorithm>

#include "src/base/errors.hpp"
#include "src/specimen/claims.hpp"

namespace voxfit {
namespace {

using Warnings = std::vector<std::string>;

/// The claimed voxels of a layer beyond the crop that have an element beside them.
Index count_neighbours(const Case& spec, const Scan& layer, fem::Side side,
                       const fem::Solid& solid) {
  const auto factor = static_cast<long>(spec.image.coarsen);
  const Triple<Index>& size = layer.greys.size();
  Claims claims(spec.materials, layer);
  Index count = 0;
  for (Index r = 0; r < size[1] * size[2]; ++r) {
    const std::vector<fem::MaterialId>& row = claims.read_row(r % size[1], r / size[1]);
    for (Index x = 0; x < row.size(); ++x) {
      if (row[x] == no_material) continue;
      Triple<long> cell{static_cast<long>(x) / factor, static_cast<long>(r % size[1]) / factor,
                        static_cast<long>(r / size[1]) / factor};
      cell[side.axis] = side.upper ? static_cast<long>(solid.size[side.axis]) - 1 : 0;
      // Coarsening may have lost the last, thin layer.
      if (!solid.find(cell) && side.upper && factor > 1) --cell[side.axis];
      count += solid.find(cell) ? 1 : 0;
    }
  }
  return count;
}

/// The voxels of the parts that are not kept, and reach as far along a boundary's axis as the rest.
Index count_spanning(const Case& spec, const fem::Solid& solid, const fem::Components& parts,
                     const std::vector<bool>& kept) {
  std::vector<Eigen::AlignedBox3i> boxes(kept.size());
  for (Index e = 0; e < solid.element_count(); ++e) {
    const fem::Cell& cell = solid.cells[e];
    boxes[parts.of_element[e]].extend(Eigen::Vector3i(cell[0], cell[1], cell[2]));
  }
  Eigen::AlignedBox3i specimen;
  for (Index part = 0; part < kept.size(); ++part) {
    if (kept[part]) specimen.extend(boxes[part]);
  }
  const auto spans = [&](Index part, const LoadSpec& load) {
    return load.boundaries.size() > 1 &&
           std::ranges::all_of(load.boundaries, [&](const BoundarySpec& boundary) {
             if (!boundary.face) return false;
             const auto [axis, upper] = *boundary.face;
             const int gap = upper ? specimen.max()(axis) - boxes[part].max()(axis)
                                   : boxes[part].min()(axis) - specimen.min()(axis);
             return std::cmp_less_equal(gap, boundary.depth);
           });
  };
  Index count = 0;
  for (Index part = 0; part < kept.size(); ++part) {
    const auto spanned = [&](const LoadSpec& load) { return spans(part, load); };
    if (!kept[part] && std::ranges::any_of(spec.loads, spanned)) count += parts.sizes[part];
  }
  return count;
}

/// On a rough end, the outermost plane holds only the highest tips.
void doubt_tips(const BoundarySpec& spec, const fem::Region& region, Model& model) {
  if (!spec.face || spec.box) return;
  const Index axis = spec.face->axis;
  const Index usual =
      model.nodes / std::lround(model.box.sizes()(axis) / model.mesh.spacing[axis] + 1);
  if (usual < 100 || 10 * region.nodes.size() > usual) return;
  model.warnings.push_back(
      fmt::format("{} holds only {} nodes, and a layer of the specimen has about {}. If that end "
                  "is rough, give it a larger 'depth', in voxels",
                  spec.where, region.nodes.size(), usual));
}

/// Boundaries share the reaction of a node that both hold, and a load cell does not.
void doubt_sharing(const BoundarySpec& spec, const fem::Boundary& own, const Load& load,
                   Warnings& warnings) {
  for (const fem::Boundary& other : load.boundaries) {
    const auto both = [&](Index c) { return spec.reaction[c] && other.displacement[c]; };
    if (&other == &own || !(both(0) || both(1) || both(2))) continue;
    std::vector<fem::Id> shared;
    std::ranges::set_intersection(own.region.nodes, other.region.nodes, std::back_inserter(shared));
    if (200 * shared.size() <= own.region.nodes.size()) continue;
    warnings.push_back(fmt::format(
        "{} shares {} of its {} nodes with '{}', which takes half of their force. Its 'reaction' "
        "is compared with the rest, so the moduli may be off; a 'box' can keep the two apart",
        spec.where, shared.size(), own.region.nodes.size(), other.name));
    return;
  }
}

/// A cut must be held, and must stay clear of every other boundary whose force is given.
bool is_loose(fem::Side cut, const LoadSpec& spec, const Load& load, const fem::Mesh& mesh) {
  const auto ends = fem::extent(mesh.nodes);
  const auto distance = [&](const fem::Cell& node) {
    return std::abs(node[cut.axis] - ends[cut.upper ? 1 : 0][cut.axis]);
  };
  const auto own_distance = [&](fem::Id node) { return distance(mesh.nodes[node]); };
  const int clearance = 2 + (ends[1][cut.axis] - ends[0][cut.axis]) / 10;
  const auto all = std::ranges::count(mesh.nodes, 0, distance);
  bool held = false;
  for (Index b = 0; b < load.boundaries.size(); ++b) {
    const BoundarySpec& boundary = spec.boundaries[b];
    const std::vector<fem::Id>& nodes = load.boundaries[b].region.nodes;
    const auto own = std::ranges::count(nodes, 0, own_distance);
    const bool parallel = boundary.face && boundary.face->axis == cut.axis;
    const bool covers = boundary.face ? parallel && own > 0 : 2 * own >= all;
    const bool near = own_distance(std::ranges::min(nodes, {}, own_distance)) <= clearance;
    if (near && !covers && !parallel && (boundary.reaction_sigma > 0 || boundary.force != Point{}))
      return true;
    held |= covers;
  }
  return !held;
}

void doubt_cuts(const LoadSpec& spec, const Load& load, Model& model) {
  std::vector<std::string> loose;
  for (const fem::Side cut : model.frame.cuts) {
    if (!load.comparison.empty() && is_loose(cut, spec, load, model.mesh))
      loose.push_back(fmt::format("{}{}", column_keys[cut.axis], cut.upper ? '+' : '-'));
  }
  if (loose.empty()) return;
  model.warnings.push_back(fmt::format(
      "{}: the crop cuts through the specimen at {}. The model lacks what the rest carries, so the "
      "moduli may be far off; crop only across the ends that are held",
      spec.where, fmt::join(loose, ", ")));
}

void doubt_points(const MeasuredSpec& spec, const Measurement& measurement, Warnings& warnings) {
  const Index astray = measurement.dropped.outside - measurement.beyond_crop.size();
  if (astray > measurement.size()) {
    warnings.push_back(
        fmt::format("{} of the {} points of {} miss the specimen; check their unit and frame, "
                    "and give a 'window' if they are subvolumes",
                    measurement.dropped.outside, measurement.dropped.outside + measurement.size(),
                    spec.file.string()));
  }
  const Index components = measurement.used.components.size();
  if (components < 3 && !spec.surface && !spec.names_components()) {
    warnings.push_back(
        fmt::format("{} has only {} of the columns ux, uy and uz", spec.file.string(), components));
  }
  if (spec.surface && !measurement.used.surface) {
    warnings.push_back(fmt::format("{}: 'surface' is ignored, since {} has all three coordinates",
                                   spec.where, spec.file.string()));
  }
  if (measurement.used.surface && measurement.sampler.averages()) {
    warnings.push_back(fmt::format(
        "{}: a 'window' reaches into the specimen, and a camera's subset does not. In bending that "
        "lowers the moduli; leave it out for points on a surface",
        spec.where));
  }
}

void doubt_window(const MeasuredSpec& spec, Model& model) {
  if (spec.window < model.box.sizes().maxCoeff()) return;
  model.warnings.push_back(fmt::format(
      "{}: the 'window' is larger than the specimen. It is in mm, and {:g} voxels are {:.4g} mm",
      spec.where, spec.window, spec.window * model.mesh.spacing[0] / model.frame.coarsening));
}

/// Several steps of loading in one file would be fitted as their mean.
void doubt_repeats(const MeasuredSpec& spec, const Cloud& cloud, const fem::Mesh& mesh,
                   Warnings& warnings) {
  // To a hundredth of a voxel, in bins whose edges no usual grid lies on.
  std::vector<Point> places;
  for (const auto& point : cloud.positions.colwise())
    places.push_back(
        to_point((100 * point.array() / to_vector(mesh.spacing).array() + 0.3).floor()));
  std::ranges::sort(places);
  const Index repeats = std::ranges::unique(places).size();
  if (4 * repeats <= places.size()) return;
  warnings.push_back(fmt::format(
      "{} of the {} points of {} repeat an earlier position. If it holds several steps of "
      "loading, give each its own file and load",
      repeats, places.size(), spec.file.string()));
}

/// The integral of the amplitude's square, were it linear between these times.
double integrate_square(const TimeSpec& time, const std::vector<double>& times) {
  double sum = 0;
  for (Index i = 1; i < times.size(); ++i) {
    const double a = time.amplitude_at(times[i - 1]);
    const double b = time.amplitude_at(times[i]);
    sum += (a * a + a * b + b * b) / 3 * (times[i] - times[i - 1]);
  }
  return sum;
}

/// The steps see the amplitude only at their ends, and may pass over a short pulse.
void doubt_steps(const LoadSpec& spec, const TimeSpec& time, Warnings& warnings) {
  const double end = time.time_of(time.steps);
  std::vector kinks{0.0, end};
  std::vector steps{0.0, end};
  for (const auto& point : time.amplitude) {
    if (point[0] >= end) break;
    const double before = std::floor(point[0] / time.step) * time.step;
    kinks.push_back(point[0]);
    steps.insert(steps.end(), {before, before + time.step});
  }
  std::ranges::sort(kinks);
  std::ranges::sort(steps);
  const double given = integrate_square(time, kinks);
  if (std::abs(integrate_square(time, steps) - given) <= 0.1 * given) return;
  warnings.push_back(fmt::format(
      "{}: its amplitude changes too fast for a step of {:g} s, so the specimen gets another load "
      "than the one given; shorten the step",
      spec.where, time.step));
}

}  // namespace

std::vector<fem::Side> find_cuts(const Case& spec, const Scan& scan, const fem::Solid& solid) {
  // Of a usual cross-section, in the scan's voxels.
  const double negligible =
      0.02 * std::pow(spec.image.coarsen * std::cbrt(solid.element_count()), 2);
  std::vector<fem::Side> cuts;
  for (Index i = 0; i < 6; ++i) {
    const fem::Side side{i / 2, i % 2 == 1};
    const auto greys = scan.greys.beyond(side);
    if (!greys) continue;
    const Index count =
        count_neighbours(spec, {*greys, scan.labels.beyond(side).value()}, side, solid);
    if (static_cast<double>(count) > negligible) cuts.push_back(side);
  }
  return cuts;
}

void doubt_removal(const Case& spec, const fem::Solid& solid, const fem::Components& parts,
                   const std::vector<bool>& kept, Warnings& warnings) {
  Index removed = 0;
  for (Index part = 0; part < kept.size(); ++part) removed += kept[part] ? 0 : parts.sizes[part];
  const Index all = solid.element_count();
  if (20 * removed > all - removed) {
    warnings.push_back(
        fmt::format("{} of {} solid voxels lie in parts that were removed; check the thresholds, "
                    "or image.parts",
                    removed, all));
  } else if (200 * removed > all && 200 * count_spanning(spec, solid, parts, kept) > all) {
    warnings.emplace_back(
        "a part that was removed reaches from end to end, and may carry load; "
        "image.parts = \"spanning\" keeps it");
  }
}

void doubt_loads(Model& model) {
  for (Index l = 0; l < model.loads.size(); ++l) {
    const LoadSpec& spec = model.spec.loads[l];
    const Load& load = model.loads[l];
    for (Index b = 0; b < load.boundaries.size(); ++b) {
      doubt_tips(spec.boundaries[b], load.boundaries[b].region, model);
      doubt_sharing(spec.boundaries[b], load.boundaries[b], load, model.warnings);
    }
    doubt_cuts(spec, load, model);
    if (spec.time) doubt_steps(spec, *spec.time, model.warnings);
    if (!spec.measured) continue;
    doubt_points(*spec.measured, load.comparison.measurement(), model.warnings);
    doubt_window(*spec.measured, model);
    doubt_repeats(*spec.measured, load.comparison.measurement().used, model.mesh, model.warnings);
  }
}

void doubt_values(const Case& spec, std::map<std::string, double> values, Warnings& warnings) {
  for (const MaterialSpec& material : spec.materials) {
    for (Index c = 0; c < (material.law ? material.constants.size() : 2); ++c) {
      const auto given = values.extract(material.name + "." + material.key(c));
      const Range& range = material.constants[c];
      if (!given || range.fitted() || given.mapped() == range.low) continue;
      warnings.push_back(fmt::format("{} = {:g} is ignored, since the case fixes it at {:g}",
                                     given.key(), given.mapped(), range.low));
    }
  }
  for (const auto& [name, value] : values)
    warnings.push_back(
        fmt::format("{} = {:g} is ignored, since the case has no such constant", name, value));
}

void doubt_smoothed_ends(const Model& model, Warnings& warnings) {
  for (const Load& load : model.loads) {
    if (load.supports.empty()) continue;
    warnings.push_back(fmt::format(
        "the measured boundaries of load '{}' are only smoothed here, and a fit fits them. Forces "
        "and chi2 differ from a fit's, and error bars taken from this chi2 would be far too narrow",
        load.name));
  }
}

void doubt_weighted_chi2(const Model& model, std::string_view where, Warnings& warnings) {
  for (const LoadSpec& load : model.spec.loads) {
    if (!load.measured || load.measured->loss == Loss::squared) continue;
    warnings.push_back(fmt::format(
        "chi2 of load '{}' in {} counts each point with the weight that its loss gives at the best "
        "fit, so it is lower than the chi2 of a fit or a solve",
        load.name, where));
  }
}

}  // namespace voxfit
