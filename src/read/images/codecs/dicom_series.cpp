// Stacks the slices of a DICOM series by their positions. ITK would stack whatever it is given,
// with gaps, repeats or two series mixed.
#include <Eigen/Geometry>
#include <algorithm>

#include "src/base/errors.hpp"
#include "src/read/images/codecs/dicom_file.hpp"
#include "src/read/images/codecs/serve.hpp"

namespace voxfit::images {
namespace {

void require_one_stack(const std::vector<DicomSlice>& slices) {
  const auto same = [](const Eigen::VectorXd& a, const Eigen::VectorXd& b) {
    return a.size() == b.size() && (a - b).norm() <= 1e-3 * a.norm();
  };
  for (const DicomSlice& slice : slices) {
    if (slice.position.size() == 0 || slice.orientation.size() == 0) {
      throw InputError("{}: has no ImagePositionPatient or ImageOrientationPatient to place it by",
                       slice.file.string());
    }
    if (slice.series != slices[0].series || !same(slice.orientation, slices[0].orientation) ||
        !same(slice.spacing, slices[0].spacing)) {
      throw InputError("{} and {} are not of one series; give each series a folder",
                       slices[0].file.string(), slice.file.string());
    }
  }
}

/// The distance from each of the sorted slices to the next. Refuses slices that are not evenly
/// spaced along the normal.
double even_step(const std::vector<DicomSlice>& slices, const Eigen::Vector3d& normal) {
  std::vector<double> steps;
  for (std::size_t z = 1; z < slices.size(); ++z)
    steps.push_back(normal.dot(slices[z].position - slices[z - 1].position));
  std::vector<double> sorted = steps;
  std::sort(sorted.begin(), sorted.end());
  const double usual = sorted[(sorted.size() - 1) / 2];
  for (std::size_t z = 0; z < steps.size(); ++z) {
    // Steps differ a little because positions are rounded, while a missing slice doubles one.
    if (steps[z] > 0 && std::abs(steps[z] - usual) < 0.15 * usual) continue;
    throw InputError(
        "{} and {} lie {:g} mm apart, and most slices {:g} mm: {}", slices[z].file.string(),
        slices[z + 1].file.string(), steps[z], usual,
        steps[z] > usual ? "there is a gap, where a slice is missing" : "a slice is repeated");
  }
  const Eigen::Vector3d span = slices.back().position - slices.front().position;
  if (span.cross(normal).norm() > 2e-3 * span.norm()) {
    throw InputError(
        "{}: the slices are sheared, as by a tilted gantry, so the voxels are not boxes",
        slices[0].file.string());
  }
  const double step = normal.dot(span) / static_cast<double>(steps.size());
  double drift = 0;
  for (std::size_t z = 0; z < steps.size(); ++z) {
    drift += steps[z] - step;
    if (std::abs(drift) < 0.25 * step) continue;
    throw InputError("{}: the slices' steps are uneven, from {:g} to {:g} mm",
                     slices[z + 1].file.string(), sorted.front(), sorted.back());
  }
  return step;
}

Image rescaled(const DicomSlice& slice) {
  const double slope = slice.slope.size() > 0 ? slice.slope(0) : 1;
  const double intercept = slice.intercept.size() > 0 ? slice.intercept(0) : 0;
  Image image = blank_image(slice.file, slice.pixels.size, PixelType::float32);
  std::visit(
      [&](const auto& stored) {
        std::ranges::transform(
            stored, std::get<std::vector<float>>(image.voxels).begin(), [&](auto value) {
              return static_cast<float>(slope * static_cast<double>(value) + intercept);
            });
      },
      slice.pixels.voxels);
  return image;
}

/// Stores the values as integers where all are whole, as Hounsfield units and labels are.
/// Coarsening treats integers differently from other values.
void keep_integers(Image& image) {
  const auto& values = std::get<std::vector<float>>(image.voxels);
  const auto fits = [](float value) {
    return value == std::floor(value) && std::abs(value) < 1e9F;
  };
  if (std::ranges::all_of(values, fits))
    image.voxels = std::vector<std::int32_t>(values.begin(), values.end());
}

}  // namespace

/// The request's files are those of one series, in any order.
Image answer(const Request& request) {
  std::vector<DicomSlice> slices;
  for (const Path& file : request.files) {
    // Debian's GDCM keeps its assertions, and aborts on some damaged files.
    request.report_a_crash_as(damaged_dicom(file));
    read_dicom_file(file, slices);
  }
  require_one_stack(slices);
  Eigen::Matrix3d axes;
  axes.leftCols<2>() = slices[0].orientation.reshaped(3, 2);
  const Eigen::Vector3d normal = axes.col(2) = axes.col(0).cross(axes.col(1)).normalized();
  std::stable_sort(slices.begin(), slices.end(), [&](const DicomSlice& a, const DicomSlice& b) {
    return normal.dot(a.position) < normal.dot(b.position);
  });

  const DicomSlice& first = slices[0];
  Image volume = blank_image(
      first.file, {first.pixels.size[0], first.pixels.size[1], slices.size()}, PixelType::float32);
  Eigen::Vector3d::Map(volume.origin.data()) = first.position;
  for (Eigen::Index axis = 0; axis < 3; ++axis)
    Eigen::Vector3d::Map(volume.axes[axis].data()) = axes.col(axis);
  const double step = slices.size() > 1 ? even_step(slices, normal) : 0;
  // PixelSpacing starts with the distance between rows.
  if (step > 0 && first.spacing.size() > 0)
    volume.spacing = {first.spacing(1), first.spacing(0), step};
  for (std::size_t z = 0; z < slices.size(); ++z) {
    put_slice(volume, z, rescaled(slices[z]), slices[z].file);
    slices[z].pixels = {};
  }
  keep_integers(volume);
  return volume;
}

}  // namespace voxfit::images
