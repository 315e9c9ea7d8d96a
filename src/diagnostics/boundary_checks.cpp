#include "src/diagnostics/boundary_checks.hpp"

namespace voxfit {
namespace {

/// A face with fewer nodes than one in this many of a usual layer's holds only the tips of a rough
/// end.
constexpr Index rough_end_ratio = 10;
/// A specimen with fewer nodes in a layer is a drawing, or too small to judge.
constexpr Index least_layer_nodes = 100;
/// Sharing more than one node in this many with another boundary changes a reaction noticeably.
constexpr Index shared_node_ratio = 200;
/// A free cut changes the stresses up to one part in this many of the specimen's length from it.
constexpr int cut_reach_ratio = 10;
/// A smooth field can be continued about this many point spacings beyond the last window.
constexpr double most_gap_in_spacings = 2;
/// Of the integral of the amplitude's square, which the load's energy follows.
constexpr double most_amplitude_change = 0.1;

/// On a rough end, the outermost plane holds only the highest tips.
void check_tips(const BoundarySpec& spec, const fem::Region& region, const Specimen& specimen,
                Warnings& warnings) {
  if (!spec.face || spec.box || spec.material) return;
  const Index axis = spec.face->axis;
  const Index usual =
      specimen.nodes / std::lround(specimen.box.sizes()(axis) / specimen.mesh.spacing[axis] + 1);
  if (usual < least_layer_nodes || rough_end_ratio * region.nodes.size() > usual) return;
  warn(warnings, code::rough_end,
       "{} holds only {} nodes, and a layer of the specimen has about {}. If that end "
       "is rough, give it a larger 'depth', in voxels",
       spec.where, region.nodes.size(), usual);
}

/// Boundaries share the reaction of a node that both hold, and a load cell does not.
void check_sharing(const BoundarySpec& spec, const fem::Boundary& own, const Experiment& load,
                   Warnings& warnings) {
  for (const fem::Boundary& other : load.boundaries) {
    const auto both = [&](Index c) { return spec.reaction[c] && other.displacement[c]; };
    if (&other == &own || !(both(0) || both(1) || both(2))) continue;
    std::vector<fem::Cell> shared;
    std::ranges::set_intersection(own.region.nodes, other.region.nodes, std::back_inserter(shared),
                                  {}, fem::sort_key, fem::sort_key);
    if (shared_node_ratio * shared.size() <= own.region.nodes.size()) continue;
    warn(warnings, code::shared_reaction,
         "{} shares {} of its {} nodes with '{}', which takes half of their force. Its 'reaction' "
         "is compared with the rest, so the moduli may be off; a 'box' can keep the two apart",
         spec.where, shared.size(), own.region.nodes.size(), other.name);
    return;
  }
}

/// Whether a cut changes what the specimen carries: it does unless a boundary holds it, and it
/// stays clear of every other boundary whose force is given.
bool is_loose(fem::Side cut, const LoadSpec& spec, const Experiment& load, const fem::Mesh& mesh) {
  const auto ends = mesh.ends;
  const auto distance = [&](const fem::Cell& node) {
    return std::abs(node[cut.axis] - ends[cut.upper ? 1 : 0][cut.axis]);
  };
  const int clearance = 2 + (ends[1][cut.axis] - ends[0][cut.axis]) / cut_reach_ratio;
  const std::vector<bool> owned = mesh.halo.owned(mesh.node_count());
  Index all = 0;
  for (Index node = 0; node < owned.size(); ++node)
    all += owned[node] && distance(mesh.nodes[node]) == 0 ? 1 : 0;
  all = mesh.comm().count(all);
  bool held = false;
  for (Index b = 0; b < load.boundaries.size(); ++b) {
    const BoundarySpec& boundary = spec.boundaries[b];
    const std::vector<fem::Cell>& nodes = load.boundaries[b].region.nodes;
    const Index own = std::ranges::count(nodes, 0, distance);
    const bool parallel = boundary.face && boundary.face->axis == cut.axis;
    const bool covers = boundary.face ? parallel && own > 0 : 2 * own >= all;
    const bool near = distance(std::ranges::min(nodes, {}, distance)) <= clearance;
    if (near && !covers && !parallel && (boundary.has_reaction() || boundary.force != Point{}))
      return true;
    held |= covers;
  }
  return !held;
}

void check_cuts(const Experiment& load, Warnings& warnings) {
  const LoadSpec& spec = load.spec;
  const Specimen& specimen = *load.specimen;
  std::vector<std::string> loose;
  for (const fem::Side cut : specimen.frame.cuts) {
    if (load.is_measured() && is_loose(cut, spec, load, specimen.mesh))
      loose.push_back(fmt::format("{}{}", column_keys[cut.axis], cut.upper ? '+' : '-'));
  }
  if (loose.empty()) return;
  warn(
      warnings, code::crop_cut,
      "{}: the crop cuts through the specimen at {}. The model lacks what the rest carries, so the "
      "moduli may be far off; crop only across the ends that are held",
      spec.where, fmt::join(loose, ", "));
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
void check_steps(const LoadSpec& spec, const TimeSpec& time, Warnings& warnings) {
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
  if (std::abs(integrate_square(time, steps) - given) <= most_amplitude_change * given) return;
  warn(warnings, code::coarse_time_step,
       "{}: its amplitude changes too fast for a step of {:g} s, so the specimen gets another load "
       "than the one given; shorten the step",
       spec.where, time.step);
}

}  // namespace

void check_boundaries(const Experiment& experiment, Warnings& warnings) {
  const LoadSpec& spec = experiment.spec;
  for (Index b = 0; b < experiment.boundaries.size(); ++b) {
    check_tips(spec.boundaries[b], experiment.boundaries[b].region, *experiment.specimen, warnings);
    check_sharing(spec.boundaries[b], experiment.boundaries[b], experiment, warnings);
  }
  check_cuts(experiment, warnings);
  if (spec.time) check_steps(spec, *spec.time, warnings);
}

void check_measured_boundaries(const Experiment& experiment, Warnings& warnings) {
  const MeasuredSupports& supports = experiment.supports;
  const MeasuredSpec& measured = experiment.spec.measured.value();
  if (supports.flat()) {
    warn(warnings, code::flat_measured_boundary,
         "{}: its points lie on one surface, so measured boundaries move alike through the "
         "thickness. Any bending out of it biases the moduli beyond their error bars",
         measured.where);
  }
  for (const auto& [boundary, distance] : supports.gaps()) {
    if (distance <= most_gap_in_spacings * supports.point_spacing() + measured.window) continue;
    warn(warnings, code::extrapolated_boundary,
         "{}: the nearest measured point is {:.3g} mm away, so its displacements are "
         "extrapolated; crop the image to the points",
         experiment.spec.boundaries[boundary].where, distance);
  }
}

void warn_of_smoothed_boundaries(const std::vector<Experiment>& experiments, Warnings& warnings) {
  for (const Experiment& load : experiments) {
    if (load.supports.empty()) continue;
    warn(
        warnings, code::smoothed_boundary,
        "the measured boundaries of load '{}' are only smoothed here, and a fit fits them. Forces "
        "and chi2 differ from a fit's, and error bars taken from this chi2 would be far too narrow",
        load.name());
  }
}

}  // namespace voxfit
