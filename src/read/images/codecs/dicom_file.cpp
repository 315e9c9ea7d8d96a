#include "src/read/images/codecs/dicom_file.hpp"

#include <gdcmImageHelper.h>
#include <gdcmImageReader.h>
#include <gdcmSequenceOfItems.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "src/read/images/codecs/serve.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

const gdcm::Tag series_uid(0x0020, 0x000e);
const gdcm::Tag instance_number(0x0020, 0x0013);
const gdcm::Tag patient_position(0x0020, 0x0032);
const gdcm::Tag patient_orientation(0x0020, 0x0037);
const gdcm::Tag pixel_spacing(0x0028, 0x0030);
const gdcm::Tag bits_allocated(0x0028, 0x0100);
const gdcm::Tag bits_stored(0x0028, 0x0101);
const gdcm::Tag high_bit(0x0028, 0x0102);
const gdcm::Tag pixel_representation(0x0028, 0x0103);
const gdcm::Tag rescale_intercept(0x0028, 0x1052);
const gdcm::Tag rescale_slope(0x0028, 0x1053);
const gdcm::Tag modality_table(0x0028, 0x3000);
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

/// 0 where the tag is absent.
int short_of(const gdcm::DataSet& tags, const gdcm::Tag& tag) {
  std::uint16_t value = 0;
  text_of(tags, tag).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

InputError damaged_dicom(const Path& file) {
  return InputError(
      "{}: is cut off or damaged, or is no DICOM image, or has a compression that GDCM lacks, as "
      "HTJ2K",
      file.string());
}

/// GDCM allocates whatever length a damaged element claims, so the process is limited meanwhile to
/// what it holds, plus 512 MiB, plus 100 times the file's length.
void parse(const Path& file, gdcm::Reader& reader, bool with_pixels) {
  // Debian's GDCM keeps its assertions, and aborts on some damaged files.
  report_a_crash_as(damaged_dicom(file));
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlim_t enough = pages * getpagesize() + (rlim_t{1} << 29) + 100 * file_size(file);
  const rlimit tight{std::min(enough, usual.rlim_cur), usual.rlim_max};
  setrlimit(RLIMIT_AS, &tight);
  reader.SetFileName(file.c_str());
  const bool parsed = with_pixels ? reader.Read() : reader.ReadUpToTag(pixel_data, {pixel_data});
  setrlimit(RLIMIT_AS, &usual);
  if (!parsed) throw damaged_dicom(file);
}

Image::Size size_of(const Path& file, const gdcm::Reader& reader) {
  const std::vector<unsigned> counts = gdcm::ImageHelper::GetDimensionsValue(reader.GetFile());
  const ImageFacts frames{{counts.at(0), counts.at(1), std::max(counts.at(2), 1U)}};
  if (counts[0] == 0 && counts[1] == 0) throw damaged_dicom(file);
  require_size(file, frames);
  require_plausible(file, static_cast<double>(promised_bytes(frames)));
  return frames.size;
}

PixelType type_of(const Path& file, const gdcm::PixelFormat& format) {
  using Format = gdcm::PixelFormat;
  constexpr std::array types{Format::UINT8,   Format::INT8,   Format::UINT16, Format::INT16,
                             Format::UINT32,  Format::INT32,  Format::UINT64, Format::INT64,
                             Format::FLOAT32, Format::FLOAT64};
  const auto* type = std::ranges::find(types, format.GetScalarType());
  if (type == types.end() || format.GetSamplesPerPixel() != 1)
    throw InputError("{}: its pixels are not plain grey values", file.string());
  return static_cast<PixelType>(type - types.begin());
}

/// Pixels that are stored as they are, of which a part can be read alone.
ImageSource open_plain(const Path& file, const gdcm::Reader& reader) {
  ImageHeader header;
  header.size = size_of(file, reader);
  header.type = type_of(file, gdcm::ImageHelper::GetPixelFormatValue(reader.GetFile()));
  const SharedBytes data = stored_bytes(file);
  const std::size_t offset = reader.GetStreamCurrentPosition();
  const std::size_t length = BinaryHeader(*data, offset - 4, 4).at<std::uint32_t>(0);
  if (length < promised_bytes(header) || offset + length > data->length(0))
    throw damaged_dicom(file);
  return open_flat(header, data, {.offset = offset, .ends_file = false});
}

/// `start` is where the pixels lie in the file.
ImageSource decode_frames(const Path& file, std::size_t start) {
  gdcm::ImageReader reader;
  parse(file, reader, true);
  const gdcm::Image& stored = reader.GetImage();
  const ImageFacts facts{.size = size_of(file, reader),
                         .type = type_of(file, stored.GetPixelFormat())};
  const gdcm::TransferSyntax& syntax = reader.GetFile().GetHeader().GetDataSetTransferSyntax();
  // GDCM fills the pixels that are cut off with zeros.
  const bool is_whole = syntax.IsEncapsulated() || syntax.IsEncoded() ||
                        start + promised_bytes(facts) <= file_size(file);
  if (stored.GetBufferLength() != promised_bytes(facts) || !is_whole) throw damaged_dicom(file);
  Image image{.size = facts.size, .voxels = zeros(facts.type, VoxelBox{{}, facts.size}.count())};
  if (stored.GetBuffer(bytes_of(image.voxels).data())) return image;
  throw InputError("{}: is damaged, or GDCM cannot decode its compression ({})", file.string(),
                   syntax.GetString() != nullptr ? syntax.GetString() : "unknown");
}

}  // namespace

void read_dicom_header(const Path& file, std::vector<DicomSlice>& slices) {
  gdcm::Reader reader;
  parse(file, reader, false);
  const Image::Size size = size_of(file, reader);
  const gdcm::DataSet& common = reader.GetFile().GetDataSet();
  if (!common.GetDataElement(modality_table).IsEmpty())
    throw InputError(
        "{}: its values go through a Modality LUT, which is not supported; export it rescaled",
        file.string());
  const gdcm::DataSet shared =
      tags_of_frame(common, items_of(common.GetDataElement(shared_groups)));
  const std::vector<gdcm::DataSet> own = items_of(common.GetDataElement(frame_groups));
  for (long z = 0; z < static_cast<long>(size[2]); ++z) {
    const gdcm::DataSet tags = z < std::ssize(own) ? tags_of_frame(shared, {own[z]}) : shared;
    const auto numbers = [&](const gdcm::Tag& tag, Eigen::Index count) {
      return numbers_of(tags, tag, count, file);
    };
    slices.push_back({file, z, size, text_of(tags, series_uid), numbers(instance_number, 1),
                      numbers(patient_position, 3), numbers(patient_orientation, 6),
                      numbers(pixel_spacing, 2), numbers(rescale_slope, 1),
                      numbers(rescale_intercept, 1)});
    // One position for all frames is that of the first.
    if (z > 0 && own.empty()) slices.back().position = {};
  }
}

ImageSource open_dicom_frames(const Path& file) {
  gdcm::Reader reader;
  parse(file, reader, false);
  const gdcm::TransferSyntax syntax = reader.GetFile().GetHeader().GetDataSetTransferSyntax();
  const std::size_t start = reader.GetStreamCurrentPosition();
  const bool is_plain = (syntax == gdcm::TransferSyntax::ImplicitVRLittleEndian ||
                         syntax == gdcm::TransferSyntax::ExplicitVRLittleEndian) &&
                        start < file_size(file);
  const ImageSource words = is_plain ? open_plain(file, reader) : decode_frames(file, start);

  // The tags say which bits count, and whether they have a sign. A compressed stream may disagree.
  const gdcm::DataSet& tags = reader.GetFile().GetDataSet();
  const int bits = short_of(tags, bits_stored);
  const int top = short_of(tags, high_bit);
  if (bits < 1 || bits > 32 || words.header().type >= PixelType::float32)
    return words.converted([](double value) { return value; });
  const int shift = is_plain && top >= bits && top < std::min(short_of(tags, bits_allocated), 32)
                        ? top + 1 - bits
                        : 0;
  const long range = 1L << bits;
  const long least = short_of(tags, pixel_representation) == 1 ? -range / 2 : 0;
  return words.converted([=](double word) {
    return static_cast<double>((((static_cast<long>(word) >> shift) - least) & (range - 1)) +
                               least);
  });
}

}  // namespace voxfit::images
