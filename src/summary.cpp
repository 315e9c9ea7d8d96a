#include "src/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "src/memory.hpp"

namespace voxfit {
namespace {

std::string describe(const Range& range) {
  return range.fitted() ? fmt::format("fitted from {:g} to {:g}", range.low, range.high)
                        : fmt::format("= {:g}", range.low);
}

std::string describe(const BoundarySpec& spec, const fem::Boundary& boundary) {
  std::string text =
      fmt::format("  boundary {}: {} nodes", spec.name, boundary.region.nodes.size());
  for (Index c = 0; c < 3; ++c) {
    const char* axis = column_keys[c];
    if (spec.displacement[c]) text += fmt::format(", u{} = {:g} mm", axis, *spec.displacement[c]);
    if (spec.force[c] != 0) text += fmt::format(", force in {} = {:g} N", axis, spec.force[c]);
    if (spec.reaction[c]) {
      text += fmt::format(", reaction in {} = {:g} +- {:g} N", axis, *spec.reaction[c],
                          spec.reaction_sigma);
    }
  }
  return text + "\n";
}

std::string describe(const LoadSpec& spec, const Load& load) {
  std::string text = fmt::format("load {}\n", load.name);
  for (Index b = 0; b < load.boundaries.size(); ++b)
    text += describe(spec.boundaries[b], load.boundaries[b]);
  if (const Index count = load.loading.free_motions().count(); count > 0) {
    text += fmt::format("  rigid motions left free: {}\n", count);
  }
  if (!spec.measured) return text;
  const Measurement& measurement = load.comparison.measurement();
  std::vector<std::string> components;
  for (const Index c : measurement.components) components.emplace_back(column_keys[3 + c]);
  return text +
         fmt::format(
             "  measured: {} at {} points, up to {:.3g} mm; dropped {} outside the solid and {} "
             "failed; sigma {}\n",
             fmt::join(components, ", "), measurement.locations.size(),
             measurement.values.lpNorm<Eigen::Infinity>(), measurement.outside, measurement.failed,
             spec.measured->sigma ? fmt::format("{:g} mm", fmt::join(*spec.measured->sigma, ", "))
                                  : "is estimated");
}

std::string summarise(const Estimate& estimate, Index width,
                      const std::map<std::string, double>& known) {
  // Two digits of the error, and the value to match.
  const bool finite = std::isfinite(estimate.std) && estimate.std > 0;
  const int decimals =
      finite ? std::clamp(1 - static_cast<int>(std::floor(std::log10(estimate.std))), 0, 12) : 3;
  std::string line = fmt::format("{:<{}} {:>12.{}f} {:>10.{}f}", estimate.name, width,
                                 estimate.value, decimals, estimate.std, decimals);
  if (const auto value = known.find(estimate.name); value != known.end()) {
    line += fmt::format(" {:>10g} {:>+11.1f}", value->second,
                        (estimate.value - value->second) / estimate.std);
  }
  return line + (estimate.identifiable ? "" : "  not fixed by the data") +
         (estimate.at_bound ? "  at a bound" : "") + "\n";
}

}  // namespace

std::string describe(const Model& model) {
  const fem::Mesh& mesh = model.mesh;
  std::string text = fmt::format(
      "image: {} voxels of {:g} mm\nspecimen: {} elements, {} nodes, {} loose voxels removed; {}\n",
      fmt::join(mesh.size, " x "), fmt::join(mesh.spacing, " x "), mesh.element_count(),
      mesh.node_count(), model.removed_voxels, describe_extent(mesh, model.frame));
  const std::vector<Index> counts = model.element_counts();
  for (Index m = 0; m < counts.size(); ++m) {
    const MaterialSpec& material = model.spec.materials[m];
    text += fmt::format("material {}: {} elements, E {} MPa, nu {}\n", material.name, counts[m],
                        describe(material.modulus), describe(material.poisson));
  }
  for (Index l = 0; l < model.loads.size(); ++l)
    text += describe(model.spec.loads[l], model.loads[l]);
  text += fmt::format("memory: about {} MiB to solve", memory_needed(model, false) >> 20);
  if (model.parameters.size() > 0)
    text += fmt::format(", and {} MiB to fit", memory_needed(model, true) >> 20);
  return text + "\n";
}

std::string summarise(const Model& model, const Result& result,
                      const std::map<std::string, double>& known) {
  std::string text;
  std::vector<Estimate> estimates = result.parameters;
  estimates.insert(estimates.end(), result.combinations.begin(), result.combinations.end());
  if (!estimates.empty()) {
    Index width = 18;
    for (const Estimate& estimate : estimates) width = std::max(width, estimate.name.size());
    text = fmt::format("{:<{}} {:>12} {:>10}{}\n", "parameter (E: MPa)", width, "value", "std",
                       known.empty() ? "" : "      truth  off in std");
    for (const Estimate& estimate : estimates) text += summarise(estimate, width, known);
  }
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Load& load = model.loads[l];
    for (Index b = 0; b < load.boundaries.size(); ++b) {
      const auto& held = load.boundaries[b].displacement;
      if (!held[0] && !held[1] && !held[2]) continue;
      text += fmt::format("{}: reaction of {} = [{:.7g}] N\n", load.name, load.boundaries[b].name,
                          fmt::join(result.loads[l].reactions[b], ", "));
    }
  }
  if (const MisfitTotals misfit = total_misfit(model, result); misfit.values > 0) {
    text += fmt::format("chi2 {:.1f} for {} values; rms {:.3g} mm; {} points used, {} dropped\n",
                        misfit.chi2, misfit.values, misfit.rms, misfit.points_used,
                        misfit.points_dropped);
  }
  return text + fmt::format("{} elements, {} full solve{}, {} iterations, {:.2f} s on {}{}\n",
                            model.mesh.element_count(), result.full_solves,
                            result.full_solves == 1 ? "" : "s", result.iterations,
                            result.seconds.total, result.device,
                            result.converged ? "" : "; NOT CONVERGED");
}

}  // namespace voxfit
