#include "src/diagnostics/specimen_checks.hpp"

#include <utility>

namespace voxfit {
namespace {

/// A material that gains volume is fitted as softer, by about as much or more.
constexpr double most_volume_change = 0.02;
/// Specks of noise are less than this share of the kept voxels. More means a poor threshold.
constexpr double most_removed_share = 0.05;
/// Removed parts that reach from end to end carry about their share of the voxels, and less than
/// this is within a load cell's error.
constexpr double most_spanning_share = 0.005;
/// Fewer holes than this share of the solid soften it by less than a load cell's error.
constexpr double most_unclaimed_share = 0.002;

void check_unclaimed(const Specimen& specimen, const ImageSpec& image, Warnings& warnings) {
  const Unclaimed& left = specimen.unclaimed;
  const auto in_scan = [&](Index count) {
    return count / (image.refine * image.refine * image.refine);
  };
  const double solid =
      static_cast<double>(specimen.elements) * std::pow(specimen.frame.coarsening, 3);
  const auto voxels = static_cast<double>(in_scan(left.voxels()));
  if (voxels <= most_unclaimed_share * solid) return;
  const auto span = [](const Range& range) {
    return range.fitted() ? fmt::format("from {:g} to {:g}", range.low, range.high)
                          : fmt::format("of {:g}", range.low);
  };
  std::vector<std::string> kinds;
  if (left.greys > 0) kinds.push_back(fmt::format("greys {}", span(left.grey_range)));
  if (left.labels > 0) kinds.push_back(fmt::format("labels {}", span(left.label_range)));
  if (left.holes > 0) kinds.emplace_back("NaN within the solid");
  warn(warnings, code::unclaimed_voxels,
       "{}: {:.0f} voxels, {:.3g}% as many as the solid has, are void only because no material "
       "claims them: they have {}. Give them a material, or list them in 'background'",
       image.where, voxels, 100 * voxels / solid, fmt::join(kinds, ", or "));
}

void check_volume(const Specimen& specimen, Warnings& warnings) {
  const std::vector<double>& ratios = specimen.volume_ratios;
  const auto worst =
      std::ranges::max_element(ratios, {}, [](double ratio) { return std::abs(ratio - 1); });
  if (worst == ratios.end() || std::abs(*worst - 1) < most_volume_change) return;
  warn(warnings, code::coarsened_volume,
       "{}: coarsening changes its volume by {:+.0f}%, loose specks included, and may "
       "move its modulus or the forces by more. Coarsen less, or choose a threshold "
       "that keeps the volume",
       specimen.materials[worst - ratios.begin()].where, 100 * (*worst - 1));
}

/// The voxels of the removed parts that reach as far as the specimen towards all faces of some
/// load.
double count_spanning(const Specimen& specimen, const std::vector<LoadSpec>& loads) {
  const auto ends = fem::extent(specimen.mesh.cells, specimen.mesh.comm());
  double count = 0;
  for (const RemovedPart& part : specimen.removed) {
    const auto reaches = [&](const BoundarySpec& boundary) {
      if (!boundary.face) return false;
      const auto [axis, upper] = *boundary.face;
      const int gap =
          upper ? ends[1][axis] - part.cells.max()(axis) : part.cells.min()(axis) - ends[0][axis];
      return std::cmp_less_equal(gap, boundary.depth);
    };
    const auto spans = [&](const LoadSpec& load) {
      return load.boundaries.size() > 1 && std::ranges::all_of(load.boundaries, reaches);
    };
    if (std::ranges::any_of(loads, spans)) count += static_cast<double>(part.voxels);
  }
  return count;
}

void check_removal(const Specimen& specimen, const std::vector<LoadSpec>& loads,
                   Warnings& warnings) {
  const auto removed = static_cast<double>(specimen.removed_voxels());
  const auto kept = static_cast<double>(specimen.elements);
  const double negligible = most_spanning_share * (kept + removed);
  if (removed > most_removed_share * kept) {
    warn(warnings, code::removed_parts,
         "{:.0f} of {:.0f} solid voxels lie in parts that were removed; check the thresholds, "
         "or image.parts",
         removed, kept + removed);
  } else if (removed > negligible && count_spanning(specimen, loads) > negligible) {
    warn(warnings, code::removed_spanning_part,
         "a part that was removed reaches from end to end, and may carry load; "
         "image.parts = \"spanning\" keeps it");
  }
}

}  // namespace

void check_specimen(const Specimen& specimen, const Case& spec, Warnings& warnings) {
  check_unclaimed(specimen, spec.image, warnings);
  check_volume(specimen, warnings);
  check_removal(specimen, spec.loads, warnings);
}

}  // namespace voxfit
