#include "src/specimen/surface_error.hpp"

#include <algorithm>
#include <cmath>

#include "fem/mesh/runs.hpp"
#include "fem/mesh/shares.hpp"
#include "kernels/runtime/threads.hpp"
#include "src/specimen/scan_surface.hpp"
#include "src/specimen/segmentation.hpp"
#include "src/surface/filter.hpp"

namespace voxfit {
namespace {

/// A smooth surface that faces all ways alike has this share of its voxels' faces as its area.
constexpr double area_of_faces = 2.0 / 3;
/// In voxels, for a surface that comes without greys. It was probably made by a threshold, and
/// Otsu's misses the surface of virtual scans by about this much (docs/surface.md).
constexpr double segmented_error = 0.1;
/// Likewise under a density law, which takes the blurred greys at the surface for low densities.
constexpr double partial_volume_error = 0.5;
/// Struts too faint to be told from noise leave this share of the volume open, whatever the greys.
constexpr double least_volume_error = 0.003;
/// In voxels. Blur moves bone from thin parts to thick ones, so even a surface that keeps the
/// volume stiffens virtual scans as if it were off by this much (docs/surface.md).
constexpr double shape_error = 0.02;
/// Noise roughens a surface, and bumps carry little load. In voxels, for noise as large as the
/// contrast.
constexpr double roughness_error = 0.3;
/// The thresholds that the report shows run from this share of the contrast to 1 less it.
constexpr double least_shown_level = 0.15;
constexpr int shown_levels = 29;

/// A material's volume in mm^3, and the areas in mm^2 of its faces that touch no element.
struct Exposure {
  double volume = 0;
  double all = 0;
  double inside_crop = 0;  ///< those that are not on the crop's sides
  double inside_box = 0;   ///< those that are not on the sides of the solid's bounding box
};

/// Calls count(element, side, faces) with the outer faces of each run across the axis, and with
/// minus those where two runs touch. The element stands for all of its run that lie in its plane.
template <class Count>
void count_open_faces(const std::vector<fem::Run>& runs, Index axis, const Count& count) {
  if (axis == 0) {
    for (Index r = 0; r < runs.size(); ++r) {
      if (r == 0 || runs[r - 1].end != runs[r].first) count(runs[r].element, 0, 1);
      if (r + 1 == runs.size() || runs[r].end != runs[r + 1].first)
        count(runs[r].last_element(), 1, 1);
    }
    return;
  }
  for (const fem::Run& run : runs) {
    for (const Index side : {0, 1}) count(run.element, side, static_cast<double>(run.length()));
  }
  for_touching_runs(runs, axis, [&](Index lower, Index upper, Index faces) {
    count(runs[lower].element, 1, -static_cast<double>(faces));
    count(runs[upper].element, 0, -static_cast<double>(faces));
  });
}

std::vector<Exposure> exposures_of(const fem::Solid& solid, const fem::Communicator& comm) {
  std::vector<Exposure> exposures(solid.material_count);
  const double volume = to_vector(solid.spacing).prod();
  const std::vector<Index> elements = count_by_material(solid, comm);
  const auto ends = fem::extent(solid.cells, comm);
  const std::vector<fem::Join> joins = find_joins(solid, comm, [](fem::Id) { return 0; });
  const std::vector<fem::Run> runs = fem::find_runs(
      solid.cells, [&](Index a, Index b) { return solid.materials[a] == solid.materials[b]; });
  // Faces are counted, since their sum then does not depend on how the ranks split them.
  std::array<std::vector<double>, 3> by_axis;
  kernels::in_parallel(3, [&](Index axis) {
    std::vector<double> faces(3 * exposures.size());
    const auto count = [&](Index element, Index side, double number) {
      const Index place = solid.cells[element][axis];
      const Index first = 3 * Index{solid.materials[element]};
      faces[first] += number;
      if (place != side * (solid.size[axis] - 1)) faces[first + 1] += number;
      if (place != ends[side][axis]) faces[first + 2] += number;
    };
    count_open_faces(runs, axis, count);
    for (const fem::Join& join : joins) {
      if (join.side.axis == axis) count(join.element, join.side.upper ? 1 : 0, -1);
    }
    by_axis[axis] = std::move(faces);
  });
  for (Index axis = 0; axis < 3; ++axis) {
    std::vector<double>& faces = by_axis[axis];
    comm.sum(faces);
    const double area = volume / solid.spacing[axis];
    for (Index m = 0; m < exposures.size(); ++m) {
      exposures[m].volume = volume * static_cast<double>(elements[m]);
      exposures[m].all += area * faces[3 * m];
      exposures[m].inside_crop += area * faces[3 * m + 1];
      exposures[m].inside_box += area * faces[3 * m + 2];
    }
  }
  return exposures;
}

/// The voxels near a surface, in mm^3, as the sum of their greys divides them.
struct Band {
  double solid = 0;
  double pores = 0;
  double area = 0;                                       ///< of the surface in them, in mm^2
  std::function<double(double level)> volume_from = {};  ///< the solid by a threshold
};

Band recovered_band(const surface::Recovery& recovery, double voxel, double area) {
  return {voxel * recovery.solid_volume, voxel * (recovery.volume - recovery.solid_volume), area,
          [&recovery, voxel](double level) {
            const auto first = std::lround(level / surface::share_at(1));
            return voxel * recovery.volume_from(static_cast<int>(first));
          }};
}

/// Of the sample's blocks, with a threshold on their smoothed greys.
Band sampled_band(const FoundPhases& phases, const Point& spacing, double smooth, double level) {
  const double voxel = to_vector(spacing).prod();
  Band band;
  std::vector<float> near;
  for (const surface::Block& block : phases.sample.blocks) {
    const surface::Size& size = block.box.size;
    const surface::Volume levels = filtered(phases.calibration.model.levels_of(block.piece.greys),
                                            surface::smoothing(size, smooth));
    levels.for_voxels(block.core, [&](Index i, const surface::Size& at) {
      if (block.piece.counted.values(i) == 0) return;
      near.push_back(levels.values(i));
      band.solid += voxel * levels.values(i);
      for (Index axis = 0, stride = 1; axis < 3; stride *= size[axis++]) {
        if (block.core.first[axis] + at[axis] + 1 < size[axis] &&
            (levels.values(i) >= level) != (levels.values(i + stride) >= level))
          band.area += area_of_faces * voxel / spacing[axis];
      }
    });
  }
  band.pores = voxel * static_cast<double>(near.size()) - band.solid;
  band.volume_from = [near = std::move(near), voxel](double least) {
    // A voxel whose grey is the threshold's is solid, however its level was rounded.
    const auto is_solid = [&](float own) { return own >= least - 1e-6; };
    return voxel * static_cast<double>(std::ranges::count_if(near, is_solid));
  };
  return band;
}

/// `gained` is the volume that coarsening added to each material.
ScanSurface measure_surface(const Case& spec, const FoundPhases& phases, const Point& spacing,
                            const std::vector<Exposure>& exposures,
                            const std::vector<double>& gained) {
  ScanSurface found{phases.calibration, phases.recovery.has_value(), phases.threshold,
                    phases.materials};
  double gain = 0;
  for (const Index m : phases.materials) {
    found.volume += exposures[m].volume;
    found.area += area_of_faces * exposures[m].inside_crop;
    gain += gained[m];
  }
  const surface::Calibration& greys = phases.calibration;
  const double contrast = greys.model.contrast();
  const double level = (phases.threshold - greys.model.void_grey) / contrast;
  const double voxel = to_vector(spacing).prod();
  const Band band = found.recovered ? recovered_band(*phases.recovery, voxel, found.area)
                                    : sampled_band(phases, spacing, spec.image.smooth, level);
  if (found.recovered)
    found.foreign_volume = voxel * static_cast<double>(phases.recovery->third_phase);
  // A surface that could not be balanced against the greys is only a threshold's.
  const double unbalanced =
      found.recovered ? (1 - phases.recovery->coverage()) * segmented_error * std::cbrt(voxel) : 0;
  if (found.area == 0 || band.area == 0) return found;

  const double volume = band.volume_from(level);
  found.offset = (volume - band.solid) / band.area + (found.recovered ? 0 : gain / found.area);
  const double volume_error =
      std::hypot(band.solid * greys.solid_error / contrast,
                 band.pores * greys.void_error / contrast, band.solid * least_volume_error);
  const double mean_error = std::hypot(found.offset, volume_error / band.area, unbalanced);
  found.volume_error = mean_error * found.area;
  found.error = std::hypot(mean_error, shape_error * std::cbrt(voxel),
                           roughness_error * greys.noise / contrast * std::cbrt(voxel));
  const double low = std::min(least_shown_level, level);
  const double high = std::max(1 - least_shown_level, level);
  for (int k = 0; k < shown_levels; ++k) {
    const double other = low + (high - low) * k / (shown_levels - 1);
    found.volumes.push_back(
        {greys.model.void_grey + other * contrast,
         found.volume + (band.volume_from(other) - volume) * found.area / band.area});
  }
  return found;
}

}  // namespace

void assess_surface(const Case& spec, const PreparedScan& prepared, const fem::Solid& solid,
                    const fem::Communicator& comm, WholeSpecimen& specimen) {
  const Point& spacing = prepared.plain.greys.spacing();
  const std::vector<Exposure> exposures = exposures_of(solid, comm);
  std::vector<double> gained(exposures.size());
  std::vector<double>& errors = specimen.surface_errors;
  errors.assign(spec.materials.size(), 0);
  for (Index m = 0; m < exposures.size(); ++m) {
    const Exposure& own = exposures[m];
    if (own.all == 0) continue;
    if (!specimen.volume_ratios.empty())
      gained[m] = own.volume * (1 - 1 / specimen.volume_ratios[m]);
    // Flat faces on the bounding box were drawn or cut there, and are exact.
    const double segmented = (spec.materials[m].law ? partial_volume_error : segmented_error) *
                             std::cbrt(to_vector(spacing).prod());
    errors[m] =
        std::hypot(segmented * own.inside_box / own.all, gained[m] / (area_of_faces * own.all));
  }
  if (prepared.phases) {
    ScanSurface found = measure_surface(spec, *prepared.phases, spacing, exposures, gained);
    for (const Index m : found.materials) {
      // Greys that are in doubt fix the surface no better than a segmentation does.
      if (!found.calibration.doubt.empty()) found.error = std::max(found.error, errors[m]);
    }
    found.error = spec.image.surface_error.value_or(found.error);
    if (spec.image.surface_error || !found.calibration.doubt.empty())
      found.volume_error = found.error * found.area;
    for (const Index m : found.materials)
      errors[m] = spec.materials[m].law ? std::hypot(errors[m], found.error) : found.error;
    picture_surface(prepared.plain.greys, spec.image, solid, comm, found);
    specimen.surface = std::make_shared<const ScanSurface>(std::move(found));
  }
  for (Index m = 0; m < errors.size(); ++m)
    errors[m] = spec.materials[m].fixture ? 0 : spec.image.surface_error.value_or(errors[m]);
}

}  // namespace voxfit
