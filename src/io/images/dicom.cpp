// GDCM decodes the pixels. The geometry is read from the tags, since GDCM takes a missing one for 1
// and ITK stacks whatever it is given.
#include <gdcmImageReader.h>
#include <gdcmSequenceOfItems.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <Eigen/Geometry>
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <fstream>

#include "src/errors.hpp"
#include "src/io/images/headers.hpp"

namespace voxfit::images {
namespace {

const gdcm::Tag series_uid(0x0020, 0x000e);
const gdcm::Tag patient_position(0x0020, 0x0032);
const gdcm::Tag patient_orientation(0x0020, 0x0037);
const gdcm::Tag pixel_spacing(0x0028, 0x0030);
const gdcm::Tag rescale_intercept(0x0028, 0x1052);
const gdcm::Tag rescale_slope(0x0028, 0x1053);
const gdcm::Tag shared_groups(0x5200, 0x9229);
const gdcm::Tag frame_groups(0x5200, 0x9230);
const gdcm::Tag pixel_data(0x7fe0, 0x0010);

std::vector<gdcm::DataSet> items_of(const gdcm::DataElement& element) {
  std::vector<gdcm::DataSet> items;
  const auto sequence = element.IsEmpty() ? nullptr : element.GetValueAsSQ();
  for (std::size_t i = 1; sequence != nullptr && i <= sequence->GetNumberOfItems(); ++i) {
    items.push_back(sequence->GetItem(i).GetNestedDataSet());
  }
  return items;
}

std::string text_of(const gdcm::DataSet& tags, const gdcm::Tag& tag) {
  const gdcm::ByteValue* value = tags.GetDataElement(tag).GetByteValue();
  return value == nullptr ? "" : std::string(value->GetPointer(), value->GetLength());
}

/// The tags of one frame. A file of many frames keeps them in functional groups.
gdcm::DataSet tags_of_frame(gdcm::DataSet tags, const std::vector<gdcm::DataSet>& groups) {
  for (const gdcm::DataSet& group : groups) {
    for (const gdcm::Tag& holder : {gdcm::Tag(0x0020, 0x9113), gdcm::Tag(0x0020, 0x9116),
                                    gdcm::Tag(0x0028, 0x9110), gdcm::Tag(0x0028, 0x9145)}) {
      for (const gdcm::DataSet& item : items_of(group.GetDataElement(holder))) {
        for (const gdcm::DataElement& element : item.GetDES()) tags.Replace(element);
      }
    }
  }
  return tags;
}

struct DicomSlice {
  Path file;
  Image pixels;
  std::string series;
  Eigen::VectorXd position, orientation, spacing, slope, intercept;  ///< empty where absent
};

Eigen::VectorXd numbers_of(const gdcm::DataSet& tags, const gdcm::Tag& tag, Eigen::Index count,
                           const Path& file) {
  std::string text = text_of(tags, tag);
  std::ranges::replace_if(text, boost::is_any_of(std::string("\\\0", 2)), ' ');
  if (boost::trim_copy(text).empty()) return {};
  std::istringstream stream(text);
  Eigen::VectorXd numbers(count);
  for (double& number : numbers) stream >> number;
  if (!stream || !(stream >> std::ws).eof()) {
    throw InputError("{}: its tag ({:04X},{:04X}) does not hold {} numbers", file.string(),
                     tag.GetGroup(), tag.GetElement(), count);
  }
  return numbers;
}

/// GDCM fills pixels that are cut off with zeros.
bool has_all_pixels(const Path& file, const gdcm::ImageReader& whole) {
  const gdcm::TransferSyntax& syntax = whole.GetFile().GetHeader().GetDataSetTransferSyntax();
  if (syntax.IsEncapsulated() || syntax.IsEncoded()) return true;
  gdcm::Reader header;
  header.SetFileName(file.c_str());
  return header.ReadUpToTag(pixel_data, {pixel_data}) &&
         header.GetStreamCurrentPosition() + whole.GetImage().GetBufferLength() <= file_size(file);
}

Image decode_frames(const Path& file, const gdcm::ImageReader& reader) {
  using Format = gdcm::PixelFormat;
  constexpr std::array types{Format::UINT8,   Format::INT8,   Format::UINT16, Format::INT16,
                             Format::UINT32,  Format::INT32,  Format::UINT64, Format::INT64,
                             Format::FLOAT32, Format::FLOAT64};
  const gdcm::Image& stored = reader.GetImage();
  const auto* type = std::ranges::find(types, stored.GetPixelFormat().GetScalarType());
  if (type == types.end() || stored.GetPixelFormat().GetSamplesPerPixel() != 1) {
    throw InputError("{}: its pixels are not plain grey values", file.string());
  }
  const std::size_t frames = stored.GetNumberOfDimensions() > 2 ? stored.GetDimension(2) : 1;
  require_plausible(file, {{stored.GetColumns(), stored.GetRows(), frames}, 1});
  Image image = blank_image(file, {stored.GetColumns(), stored.GetRows(), frames},
                            static_cast<PixelType>(type - types.begin()));
  if (stored.GetBufferLength() != bytes_of(image).size() || !has_all_pixels(file, reader) ||
      !stored.GetBuffer(bytes_of(image).data())) {
    throw InputError("{}: the image is cut off or damaged", file.string());
  }
  return image;
}

[[noreturn]] void refuse_damaged(const Path& file) {
  throw InputError("{}: is cut off or damaged, or is no DICOM image", file.string());
}

bool parse(const Path& file, gdcm::ImageReader& reader) {
  reader.SetFileName(file.c_str());
  return reader.Read();
}

/// GDCM allocates whatever length an element claims. Only for a process of its own.
bool parse_within_memory(const Path& file, gdcm::ImageReader& reader) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlim_t enough = pages * getpagesize() + (rlim_t{1} << 29) + 100 * file_size(file);
  const rlimit tight{std::min(enough, usual.rlim_cur), usual.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  const bool parsed = parse(file, reader);
  setrlimit(RLIMIT_AS, &usual);
  return parsed;
}

void read_slices(const Path& file, const gdcm::ImageReader& reader,
                 std::vector<DicomSlice>& slices) {
  Image frames = decode_frames(file, reader);
  const gdcm::DataSet& common = reader.GetFile().GetDataSet();
  const gdcm::DataSet shared =
      tags_of_frame(common, items_of(common.GetDataElement(shared_groups)));
  const std::vector<gdcm::DataSet> own = items_of(common.GetDataElement(frame_groups));
  for (std::size_t z = 0; z < frames.size[2]; ++z) {
    const gdcm::DataSet tags = z < own.size() ? tags_of_frame(shared, {own[z]}) : shared;
    Image pixels = blank_image(file, {frames.size[0], frames.size[1], 1}, type_of(frames));
    const std::span<char> bytes = bytes_of(pixels);
    std::ranges::copy(bytes_of(frames).subspan(z * bytes.size(), bytes.size()), bytes.begin());
    slices.push_back(
        {file, std::move(pixels), text_of(tags, series_uid),
         numbers_of(tags, patient_position, 3, file),
         numbers_of(tags, patient_orientation, 6, file), numbers_of(tags, pixel_spacing, 2, file),
         numbers_of(tags, rescale_slope, 1, file), numbers_of(tags, rescale_intercept, 1, file)});
  }
}

/// Debian's GDCM aborts on some damaged files, so a child process reads them first.
void require_no_crash(const std::vector<Path>& files) {
  std::array<int, 2> pipe_ends{};
  const pid_t child = pipe(pipe_ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    close(STDERR_FILENO);
    for (const Path& file : files) {
      try {
        gdcm::ImageReader reader;
        if (!parse_within_memory(file, reader)) break;
        std::vector<DicomSlice> slices;
        read_slices(file, reader, slices);
      } catch (...) {
        // The parent will meet the same error, and report it.
      }
      if (write(pipe_ends[1], ".", 1) != 1) break;
    }
    _exit(0);
  }
  close(pipe_ends[1]);
  std::size_t survived = 0;
  for (char mark = 0; TEMP_FAILURE_RETRY(read(pipe_ends[0], &mark, 1)) == 1;) ++survived;
  close(pipe_ends[0]);
  waitpid(child, nullptr, 0);
  if (survived < files.size()) refuse_damaged(files[survived]);
}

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

/// The step from each sorted slice to the next.
double even_step(const std::vector<DicomSlice>& slices, const Eigen::Vector3d& normal) {
  std::vector<double> steps;
  for (std::size_t z = 1; z < slices.size(); ++z)
    steps.push_back(normal.dot(slices[z].position - slices[z - 1].position));
  std::vector<double> sorted = steps;
  std::sort(sorted.begin(), sorted.end());
  const double usual = sorted[(sorted.size() - 1) / 2];
  for (std::size_t z = 0; z < steps.size(); ++z) {
    // Positions are rounded, and a missing slice doubles a step.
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

/// Hounsfield units and labels are whole numbers, which coarsening treats as such.
void keep_integers(Image& image) {
  const auto& values = std::get<std::vector<float>>(image.voxels);
  const auto fits = [](float value) {
    return value == std::floor(value) && std::abs(value) < 1e9F;
  };
  if (std::ranges::all_of(values, fits))
    image.voxels = std::vector<std::int32_t>(values.begin(), values.end());
}

}  // namespace

bool is_dicom(const Path& file) {
  std::string magic(4, ' ');
  std::ifstream(file, std::ios::binary).seekg(128).read(magic.data(), 4);
  return magic == "DICM" || ends_in(file, {".dcm", ".ima"});
}

Image read_dicom(const std::vector<Path>& files) {
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
  require_no_crash(files);
  std::vector<DicomSlice> slices;
  for (const Path& file : files) {
    gdcm::ImageReader reader;
    if (!parse(file, reader)) refuse_damaged(file);
    read_slices(file, reader, slices);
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
