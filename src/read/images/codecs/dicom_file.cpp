#include "src/read/images/codecs/dicom_file.hpp"

#include <gdcmImageReader.h>
#include <gdcmSequenceOfItems.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "src/read/images/codecs/promise.hpp"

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

Eigen::VectorXd numbers_of(const gdcm::DataSet& tags, const gdcm::Tag& tag, Eigen::Index count,
                           const Path& file) {
  std::string text = text_of(tags, tag);
  std::ranges::replace_if(
      text, [](char c) { return c == '\\' || c == '\0'; }, ' ');
  std::istringstream stream(text);
  if ((stream >> std::ws).eof()) return {};
  Eigen::VectorXd numbers(count);
  for (double& number : numbers) stream >> number;
  if (!stream || !(stream >> std::ws).eof()) {
    throw InputError("{}: its tag ({:04X},{:04X}) does not hold {} numbers", file.string(),
                     tag.GetGroup(), tag.GetElement(), count);
  }
  return numbers;
}

/// Whether the file is long enough for its pixels. GDCM fills those that are cut off with zeros.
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

/// GDCM allocates whatever length a damaged element claims, so the process is limited meanwhile to
/// what it holds, plus 512 MiB, plus 100 times the file's length.
bool parse_within_memory(const Path& file, gdcm::ImageReader& reader) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlim_t enough = pages * getpagesize() + (rlim_t{1} << 29) + 100 * file_size(file);
  const rlimit tight{std::min(enough, usual.rlim_cur), usual.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  reader.SetFileName(file.c_str());
  const bool parsed = reader.Read();
  setrlimit(RLIMIT_AS, &usual);
  return parsed;
}

}  // namespace

InputError damaged_dicom(const Path& file) {
  return InputError("{}: is cut off or damaged, or is no DICOM image", file.string());
}

void read_dicom_file(const Path& file, std::vector<DicomSlice>& slices) {
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
  gdcm::ImageReader reader;
  if (!parse_within_memory(file, reader)) throw damaged_dicom(file);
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

}  // namespace voxfit::images
