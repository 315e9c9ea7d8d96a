#include "src/specimen/prepared_scan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "src/base/errors.hpp"
#include "src/specimen/claims.hpp"
#include "src/specimen/interest.hpp"
#include "src/specimen/segmentation.hpp"

namespace voxfit {
namespace {

/// An image of no more values than this is a drawing or a segmentation, with no blur to read.
constexpr Index most_drawn_values = 8;
/// More blocks average over more of the mineralisation. A plain threshold's error is mostly its
/// distance from the true surface, which two blocks tell well enough.
constexpr Index blocks_to_recover = 6;
constexpr Index blocks_to_judge = 2;
/// Of the contrast: low enough that thin struts stay joined without deblurring.
constexpr double mask_level = 0.4;

template <class Value>
surface::Volume read_box(const UprightImage& image, const surface::Box& box, const Value& value) {
  const UprightImage part = image.part(box);
  surface::Volume volume{box.size, Eigen::ArrayXf(surface::count_of(box.size))};
  std::vector<double> row(box.size[0]);
  for (Index r = 0; r < box.size[1] * box.size[2]; ++r) {
    part.read_row(r % box.size[1], r / box.size[1], row);
    std::ranges::transform(row, volume.values.data() + r * row.size(), value);
  }
  return volume;
}

/// The finite values in rising order, or none where there are too many for a drawing.
std::vector<double> drawn_values(const UprightImage& image) {
  std::vector<double> values;
  for (const VoxelBox& portion : image.sampled_portions()) {
    image.for_rows(portion, [&](const std::vector<double>& row) {
      for (Index x = 0; x < row.size() && values.size() <= most_drawn_values; ++x) {
        if ((x > 0 && row[x] == row[x - 1]) || !std::isfinite(row[x])) continue;
        if (std::ranges::find(values, row[x]) == values.end()) values.push_back(row[x]);
      }
    });
    if (values.size() > most_drawn_values) return {};
  }
  std::ranges::sort(values);
  return values;
}

/// 1 for the voxels of a box that lie in the region of interest. Those beyond the crop do not.
Eigen::ArrayXf marks_within(const RegionOfInterest& region, const surface::Size& crop,
                            const surface::Box& box) {
  Eigen::ArrayXf marks = Eigen::ArrayXf::Zero(surface::count_of(box.size));
  for (Index r = 0; r < box.size[1] * box.size[2]; ++r) {
    // A negative index becomes a huge one.
    const Index y = box.first[1] + r % box.size[1];
    const Index z = box.first[2] + r / box.size[1];
    if (y >= crop[1] || z >= crop[2]) continue;
    const std::vector<bool> row = region.read_row(y, z, crop[0]);
    for (Index i = 0, x = box.first[0]; i < box.size[0]; ++i, ++x)
      marks(r * box.size[0] + i) = x < crop[0] && row[x] ? 1 : 0;
  }
  return marks;
}

/// The greys within the region of interest and the labels of these materials. One without a label
/// has all that are no other's.
surface::GreySource source_for(const Case& spec, const Scan& scan, const std::vector<Index>& own) {
  surface::GreySource source = source_of(scan.greys);
  const bool unlabelled =
      std::ranges::any_of(own, [&](Index m) { return !spec.materials[m].label; });
  std::vector<double> listed;
  for (Index m = 0; m < spec.materials.size() && spec.image.labels; ++m) {
    const auto& label = spec.materials[m].label;
    if (label && (std::ranges::find(own, m) == own.end()) == unlabelled) listed.push_back(*label);
  }
  const RegionOfInterest region(spec.image, scan, source.spacing);
  if (listed.empty() && region.is_whole()) return source;

  source.region = [&scan, listed, unlabelled, region](const surface::Box& box) {
    surface::Volume marks = read_box(scan.labels, box, [&](double label) {
      const bool unlisted = std::ranges::find(listed, label) == listed.end();
      return listed.empty() || unlisted == unlabelled ? 1.0F : 0.0F;
    });
    if (!region.is_whole()) marks.values *= marks_within(region, scan.greys.size(), box);
    return marks;
  };
  return source;
}

template <class Test>
std::vector<Index> materials_with(const Case& spec, const Test& test) {
  std::vector<Index> chosen;
  for (Index m = 0; m < spec.materials.size(); ++m) {
    if (test(spec.materials[m])) chosen.push_back(m);
  }
  return chosen;
}

bool blur_is_sensible(const ImageSpec& spec, const Point& spacing) {
  return spec.blur.value_or(0) <= surface::widest_edge * std::ranges::min(spacing);
}

/// Throws InputError unless the scan has two phases, or the user has given both greys.
FoundPhases calibrate_scan(const Case& spec, const MaterialSpec& material,
                           const surface::GreySource& source) {
  if (!blur_is_sensible(spec.image, source.spacing)) {
    throw InputError("{}: its 'blur' is in mm, and {:g} is {:.3g} voxels; the most is {:g}",
                     spec.image.where, *spec.image.blur,
                     *spec.image.blur / std::ranges::min(source.spacing), surface::widest_edge);
  }
  const auto [void_grey, solid_grey] = material.two_phases.value();
  const surface::Known known{void_grey, solid_grey, spec.image.blur};
  surface::Sample sample = draw_sample(source, known, blocks_to_recover);
  FoundPhases phases{calibrate(sample, source.spacing, known), std::move(sample)};
  surface::Calibration& found = phases.calibration;
  if (found.doubt.empty()) return phases;
  if (!void_grey || !solid_grey) {
    throw InputError(
        "{}: cannot find two phases in the scan: {}. Crop it to the specimen, or give grey = {{ "
        "void = ..., solid = ... }}, a range of greys or a density law",
        material.where, found.doubt);
  }
  // A blur that was fitted to the wrong greys would do more harm than none.
  found.model = {*void_grey, *solid_grey, spec.image.blur.value_or(0)};
  found.void_error = found.solid_error = found.blur_error = 0;
  return phases;
}

/// For the materials that are the brighter of two phases.
void recover_phases(const Case& spec, const std::vector<Index>& materials, const Slab& slab,
                    PreparedScan& prepared) {
  const ImageSpec& image = spec.image;
  const MaterialSpec& material = spec.materials[materials[0]];
  const surface::GreySource source = source_for(spec, prepared.plain, materials);
  const std::vector<double> values = drawn_values(prepared.plain.greys);
  const bool binary = values.size() == 2;
  if (!values.empty() && !binary) {
    throw InputError("{}: cannot find two phases in an image of the values [{}]; use 'label'",
                     material.where, fmt::join(values, ", "));
  }
  if (spec.only_masks && !binary) {
    const auto [void_grey, solid_grey] = material.two_phases.value();
    const surface::Sample sample = draw_sample(source, {void_grey, solid_grey}, 1);
    prepared.scan.recovered = prepared.plain.recovered = std::make_shared<const RecoveredSolid>(
        sample.guess.void_grey + mask_level * sample.guess.contrast());
    if (!sample.blocks.empty()) return require_few_elements(spec, prepared.scan, slab);
  }
  FoundPhases phases =
      binary ? FoundPhases{{{values[0], values[1]}}} : calibrate_scan(spec, material, source);
  const surface::ScanModel& model = phases.calibration.model;
  phases.materials = materials;
  phases.threshold = model.void_grey + model.contrast() / 2;
  prepared.scan.recovered = prepared.plain.recovered =
      std::make_shared<const RecoveredSolid>(phases.threshold);
  require_few_elements(spec, prepared.scan, slab);
  if (binary && image.smooth == 0 && image.coarsen == 1) return;

  phases.recovery = recover_solid(source, model, {image.smooth, image.refine, image.coarsen},
                                  {slab.first, slab.end, slab.comm, slab.progress});
  surface::LevelImage& levels = phases.recovery->image;
  phases.threshold = model.void_grey + model.contrast() * surface::share_at(levels.threshold);
  prepared.scan.recovered = std::make_shared<const RecoveredSolid>(
      phases.threshold, std::exchange(levels, {.threshold = levels.threshold}), image.coarsen);
  if (!binary) prepared.phases = std::move(phases);
}

/// The phases on either side of the lowest threshold that lies between two. Finding none is no
/// error.
std::optional<FoundPhases> judge_threshold(const Case& spec, const Scan& scan) {
  const std::vector<Index> by_grey =
      materials_with(spec, [](const MaterialSpec& own) { return own.grey.has_value(); });
  if (by_grey.empty() || !blur_is_sensible(spec.image, scan.greys.spacing()) ||
      !drawn_values(scan.greys).empty())
    return std::nullopt;
  const surface::GreySource source = source_for(spec, scan, by_grey);
  const surface::Known known{.blur = spec.image.blur};
  surface::Sample sample = draw_sample(source, known, blocks_to_judge);
  FoundPhases phases{calibrate(sample, source.spacing, known), std::move(sample)};
  if (!phases.calibration.doubt.empty()) return std::nullopt;
  const surface::ScanModel& model = phases.calibration.model;
  phases.threshold = model.solid_grey;
  for (const Index m : by_grey) {
    const double low = spec.materials[m].grey->low;
    if (low <= model.void_grey) continue;
    phases.materials.push_back(m);
    phases.threshold = std::min(phases.threshold, low);
  }
  return phases.threshold < model.solid_grey ? std::optional(std::move(phases)) : std::nullopt;
}

/// They keep the scan's type and range, so that ranges of greys which adjoin still leave no gap.
UprightImage regridded_greys(const UprightImage& greys, const ImageSpec& spec, const Slab& slab) {
  const ValueRange range = value_range(greys, slab);
  if (range.has_nan || std::max(-range.low, range.high) >= 1e18) {
    throw InputError("{}: the scan has {} in it, so its greys cannot be smoothed or refined",
                     spec.where, range.has_nan ? "NaN" : "infinity");
  }
  const surface::Regridding grid{spec.smooth, spec.refine};
  return greys.split(spec.refine).with_voxels([=](const VoxelBox& wanted, Image::Voxels& voxels) {
    const auto store = [&]<class Pixel>(const VoxelBox& box, const surface::Volume& values,
                                        std::vector<Pixel>& pixels) {
      const VoxelBox both = box.clipped(wanted);
      const Index start = wanted.place_of(both.first[0], both.first[1], both.first[2]);
      values.for_voxels(both.within(box), [&](Index i, const surface::Size& at) {
        // Cubic interpolation overshoots. NaN can come from beyond the crop.
        const double grey = std::fmin(std::fmax(values.values(i), range.low), range.high);
        pixels[start + (at[2] * wanted.size[1] + at[1]) * wanted.size[0] + at[0]] =
            static_cast<Pixel>(greys.has_integers() ? std::round(grey) : grey);
      });
    };
    regrid_greys(source_of(greys), grid, wanted,
                 [&](const VoxelBox& box, const surface::Volume& values) {
                   std::visit([&](auto& pixels) { store(box, values, pixels); }, voxels);
                 });
  });
}

void require_room_to_refine(const UprightImage& finer, const ImageSpec& spec) {
  if (std::ranges::max(finer.size()) <= fem::most_voxels_a_side) return;
  throw InputError(
      "{}: refining makes [{}] voxels, and the limit is {} a side; refine less, or crop",
      spec.where, fmt::join(finer.size(), ", "), fem::most_voxels_a_side);
}

}  // namespace

surface::GreySource source_of(const UprightImage& image) {
  return {image.size(), image.image_box(), image.spacing(), [&image](const surface::Box& box) {
            return read_box(image, box, [](double grey) { return static_cast<float>(grey); });
          }};
}

PreparedScan prepare_scan(const Case& spec, const Scan& scan, const Slab& slab) {
  const ImageSpec& image = spec.image;
  PreparedScan prepared{scan, scan};
  prepared.scan.greys = scan.greys.split(image.refine);
  prepared.scan.labels = scan.labels.split(image.refine);
  require_room_to_refine(prepared.scan.greys, image);

  const auto any = [&](const auto& test) { return std::ranges::any_of(spec.materials, test); };
  if (any([](const MaterialSpec& own) { return own.grey || own.law; }) &&
      (image.smooth > 0 || (image.refine > 1 && drawn_values(scan.greys).empty())))
    prepared.scan.greys = regridded_greys(scan.greys, image, slab);

  const std::vector<Index> recovered =
      materials_with(spec, [](const MaterialSpec& own) { return own.two_phases.has_value(); });
  const bool fitted = any(
      [](const MaterialSpec& own) { return std::ranges::any_of(own.constants, &Range::fitted); });
  if (!recovered.empty()) {
    recover_phases(spec, recovered, slab, prepared);
    return prepared;
  }
  require_few_elements(spec, prepared.scan, slab);
  if (fitted && !spec.only_masks && spec.search.budget && !image.surface_error)
    prepared.phases = judge_threshold(spec, scan);
  return prepared;
}

}  // namespace voxfit
