// Stacks the slices of a DICOM series by their positions. ITK would stack whatever it is given,
// with gaps, repeats or two series mixed.
#include <Eigen/Geometry>
#include <algorithm>

#include "src/base/errors.hpp"
#include "src/read/images/codecs/dicom_file.hpp"
#include "src/read/images/codecs/serve.hpp"
#include "src/read/images/formats.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

void require_one_stack(const std::vector<DicomSlice>& slices) {
  const auto same = [](const Eigen::VectorXd& a, const Eigen::VectorXd& b) {
    return a.size() == b.size() && (a - b).norm() <= 1e-3 * a.norm();
  };
  for (const DicomSlice& slice : slices) {
    if (slice.series != slices[0].series || !same(slice.orientation, slices[0].orientation) ||
        !same(slice.spacing, slices[0].spacing)) {
      throw InputError("{} and {} are not of one series; give each series a folder",
                       slices[0].file.string(), slice.file.string());
    }
    if (slice.size[0] != slices[0].size[0] || slice.size[1] != slices[0].size[1]) {
      throw InputError("{}: has {} x {} pixels where the first slice has {} x {}",
                       slice.file.string(), slice.size[0], slice.size[1], slices[0].size[0],
                       slices[0].size[1]);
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

/// 1 where the keys rise from each slice to the next, -1 where they fall, and otherwise 0.
template <class KeyOf>
int trend(const std::vector<DicomSlice>& slices, const KeyOf& key_of) {
  bool rises = true;
  bool falls = true;
  for (std::size_t z = 1; z < slices.size(); ++z) {
    rises &= key_of(slices[z - 1]) < key_of(slices[z]);
    falls &= key_of(slices[z]) < key_of(slices[z - 1]);
  }
  return static_cast<int>(rises) - static_cast<int>(falls);
}

auto name_of(const DicomSlice& slice) { return std::pair(numbers_in(slice.file), slice.frame); }
auto number_of(const DicomSlice& slice) { return std::pair(slice.number.sum(), slice.frame); }

void stack_by_position(std::vector<DicomSlice>& slices, ImageHeader& header) {
  const Eigen::Vector3d normal(header.axes[2].data());
  std::ranges::stable_sort(slices, {},
                           [&](const DicomSlice& slice) { return normal.dot(slice.position); });
  const DicomSlice& first = slices[0];
  const double step = slices.size() > 1 ? even_step(slices, normal) : 0;
  // PixelSpacing starts with the distance between rows.
  if (step > 0 && first.spacing.size() > 0)
    header.spacing = {first.spacing(1), first.spacing(0), step};
  const int by_name = trend(slices, name_of);
  const int by_number = trend(slices, number_of);
  // Programs go by the numbers where the names have no order.
  if (by_name <= 0 || by_number < 0)
    header.files_reversed = (by_name != 0 ? by_name : by_number) < 0;
}

void stack_by_number(std::vector<DicomSlice>& slices, ImageHeader& header) {
  std::ranges::stable_sort(slices, {}, [](const DicomSlice& slice) {
    return std::pair(slice.number.sum(), name_of(slice));
  });
  for (std::size_t z = 2; z < slices.size(); ++z) {
    const auto step = [&](std::size_t i) {
      return slices[i].number.sum() - slices[i - 1].number.sum();
    };
    if (slices[z].size[2] > 1 || step(z) == step(z - 1)) continue;
    throw InputError("{}: the slices' numbers rise unevenly there, so one is missing or repeated",
                     slices[z - 1].file.string());
  }
  header.spacing_doubt = "does not give each slice a position and an orientation";
  if (trend(slices, name_of) < 0) header.files_reversed = true;
}

/// Whether the positions are all the same, or so roughly rounded that many steps are uneven.
bool has_vague_positions(std::vector<DicomSlice> slices, const Eigen::Vector3d& normal) {
  constexpr double roughest_rounding = 0.0101;
  std::ranges::sort(slices, {}, number_of);
  if (slices.size() < 2 || trend(slices, number_of) == 0) return false;
  const Eigen::ArrayXd steps = Eigen::ArrayXd::NullaryExpr(
      std::ssize(slices) - 1,
      [&](Eigen::Index z) { return normal.dot(slices[z + 1].position - slices[z].position); });
  const double range = steps.maxCoeff() - steps.minCoeff();
  // A single long step is a gap.
  const Eigen::ArrayXd sizes = steps.abs();
  return sizes.maxCoeff() == 0 || (range < roughest_rounding && range > 0.15 * sizes.minCoeff() &&
                                   (sizes > sizes.maxCoeff() - range / 2).count() > 1);
}

/// Keeps the last file open, since it may hold the next frame too.
class SeriesReader {
 public:
  explicit SeriesReader(std::vector<DicomSlice> slices) : slices_(std::move(slices)) {}

  Image::Voxels operator()(const VoxelBox& box) {
    return stack_slices(box, PixelType::float32, [&](long z) {
      const DicomSlice& slice = slices_[z];
      if (slice.file != file_) frames_ = open_dicom_frames(slice.file);
      file_ = slice.file;
      const double slope = slice.slope.size() > 0 ? slice.slope(0) : 1;
      const double intercept = slice.intercept.sum();
      Image::Voxels voxels = frames_.read(box.at_slice(slice.frame));
      for (float& value : std::get<std::vector<float>>(voxels))
        value = static_cast<float>(slope * value + intercept);
      return voxels;
    });
  }

 private:
  std::vector<DicomSlice> slices_;
  Path file_;
  ImageSource frames_;
};

}  // namespace

/// The files are those of one series, in any order.
ImageSource open_files(const std::vector<Path>& files, bool /*as_slice*/) {
  std::vector<DicomSlice> slices;
  for (const Path& file : files) read_dicom_header(file, slices);
  require_one_stack(slices);
  ImageHeader header;
  header.size = {slices[0].size[0], slices[0].size[1], slices.size()};
  header.type = PixelType::float32;
  header.to_hounsfield = Rescaling{};
  require_size(files[0], header);
  header.placed = slices[0].orientation.size() > 0;
  if (header.placed) {
    Eigen::Matrix3d axes;
    axes.leftCols<2>() = slices[0].orientation.reshaped(3, 2);
    axes.col(2) = axes.col(0).cross(axes.col(1)).normalized();
    for (Eigen::Index axis = 0; axis < 3; ++axis)
      Eigen::Vector3d::Map(header.axes[axis].data()) = axes.col(axis);
  }
  const auto has_position = [](const DicomSlice& slice) { return slice.position.size() > 0; };
  const Eigen::Vector3d normal(header.axes[2].data());
  if (!header.placed || !std::ranges::all_of(slices, has_position)) {
    stack_by_number(slices, header);
  } else if (has_vague_positions(slices, normal)) {
    stack_by_number(slices, header);
    header.spacing_doubt = "gives its slices' positions too roughly to tell their distance";
    if (normal.dot(slices.back().position - slices[0].position) < 0) {
      std::ranges::reverse(slices);
      header.files_reversed = trend(slices, name_of) <= 0;
    }
  } else {
    stack_by_position(slices, header);
  }
  if (has_position(slices[0])) Eigen::Vector3d::Map(header.origin.data()) = slices[0].position;
  return {header, SeriesReader(std::move(slices))};
}

}  // namespace voxfit::images
