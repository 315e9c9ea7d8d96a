#include "src/studies/scan_file.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

void require_settled(const ImageSpec& spec, const ImageHeader& header) {
  if (spec.raw && spec.raw->shape != header.size) {
    throw InputError("{}: its 'shape' is for a raw volume, and {} has [{}] voxels", spec.where,
                     spec.file.string(), fmt::join(header.size, ", "));
  }
  if (!header.spacing_doubt.empty() && !spec.spacing) {
    throw InputError("{}: {}; add spacing = [x, y, z] in mm to [image]", spec.file.string(),
                     header.spacing_doubt);
  }
  if (!header.origin_doubt.empty() && !spec.origin) {
    throw InputError("{}: {}; add origin = [x, y, z] in mm to [image]", spec.file.string(),
                     header.origin_doubt);
  }
}

/// A law with the scanner's own calibration is meant for the stored values.
void check_laws(const Case& spec, const ImageHeader& header, Warnings& warnings) {
  for (const MaterialSpec& material : spec.materials) {
    if (!material.law || !header.to_density || header.to_density->slope == 1) continue;
    // In mg or in g a cubic centimetre.
    const double ratio = material.law->slope / header.to_density->slope;
    if (material.law->intercept == 0 ||
        (std::abs(ratio - 1) > 0.01 && std::abs(1e3 * ratio - 1) > 0.01))
      continue;
    warn(warnings, code::rescaled_twice,
         "{}: its 'density' is the scanner's calibration, and 'values' has rescaled the scan "
         "already; leave out one of the two",
         material.where);
  }
}

void check_slice_order(const Case& spec, const ImageHeader& header, Warnings& warnings) {
  const auto counts_voxels = [](const LoadSpec& load) {
    return load.measured && !load.measured->is_field() && load.measured->unit.voxels;
  };
  if (!header.files_reversed || spec.image.slice_order ||
      !(spec.image.labels || spec.image.mask || std::ranges::any_of(spec.loads, counts_voxels)))
    return;
  warn(warnings, code::slice_order,
       "{}: its slices' names or numbers run against their positions, and programs differ in which "
       "they follow. "
       "Points in voxels, and labels without a position, are counted as the files' names are; "
       "give slice_order = \"files\" or \"positions\" in [image]",
       spec.image.file.string());
}

}  // namespace

ImageSource open_scan(const Case& spec, const Arrays& arrays, Warnings& warnings) {
  const ImageSpec& image = spec.image;
  ImageSource scan = open_image(image.file, image.raw, arrays);
  const ImageHeader& header = scan.header();
  require_settled(image, header);
  if (!header.remark.empty() && !(header.remarks_on_spacing && image.spacing))
    warn(warnings, code::image_header, "{}: {}", image.file.string(), header.remark);
  check_slice_order(spec, header, warnings);
  if (image.values == ImageValues::stored) return scan;

  const bool density = image.values == ImageValues::density;
  const std::optional<Rescaling>& rescaling = density ? header.to_density : header.to_hounsfield;
  if (!rescaling) {
    throw InputError(
        "{}: {} has no calibration for {}; leave out 'values', and give a law its 'density'",
        image.where, image.file.string(), density ? "density" : "Hounsfield units");
  }
  check_laws(spec, header, warnings);
  return scan.rescaled(*rescaling);
}

UprightImage open_later_scan(Case spec, const Path& file, const ImageHeader& first,
                             const Arrays& arrays) {
  ImageSpec& image = spec.image;
  image.file = file;
  image.crop.reset();
  Warnings as_for_the_first;
  ImageSource scan = open_scan(spec, arrays, as_for_the_first);
  ImageHeader& header = scan.header();
  if (!header.spacing) header.spacing = first.spacing;
  if (!header.placed) {
    header.origin = first.origin;
    header.axes = first.axes;
  }
  // Its origin keeps its place among the first scan's voxels, whatever the case does to those.
  const Frame frame = upright_grid(first, image).frame;
  image.origin = to_point(frame.correction * to_vector(header.origin));
  const UprightGrid grid = upright_grid(header, image);
  return {grid, scan, grid.to_file};
}

}  // namespace voxfit
