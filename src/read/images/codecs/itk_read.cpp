#include <itkBMPImageIO.h>
#include <itkMRCImageIO.h>
#include <itkMetaDataObject.h>
#include <itkPNGImageIO.h>

#include <boost/algorithm/string.hpp>
#include <cstring>
#include <iostream>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/read/images/codecs/headers.hpp"
#include "src/read/images/codecs/itk.hpp"
#include "src/read/images/formats.hpp"

namespace voxfit::images {
namespace {

bool is_nifti(const Path& file) { return format_of(file) == Format::nifti; }

/// Collects what is printed while it exists, since MetaIO reports a short or damaged file on
/// std::cerr and then returns success. The streams are the codec's own, and not the caller's.
class Complaints {
 public:
  Complaints() : out_(std::cout.rdbuf(text_.rdbuf())), error_(std::cerr.rdbuf(text_.rdbuf())) {}
  Complaints(const Complaints&) = delete;
  Complaints& operator=(const Complaints&) = delete;
  ~Complaints() {
    std::cout.rdbuf(out_);
    std::cerr.rdbuf(error_);
  }

  std::string text() const { return text_.str(); }

 private:
  std::ostringstream text_;
  std::streambuf* out_;
  std::streambuf* error_;
};

std::string one_line(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  return boost::trim_copy(text).substr(0, 300);
}

PixelType pixel_type(const itk::ImageIOBase& io) {
  using Type = itk::IOComponentEnum;
  constexpr std::array types{Type::UCHAR, Type::CHAR,  Type::USHORT, Type::SHORT, Type::UINT,
                             Type::INT,   Type::ULONG, Type::LONG,   Type::FLOAT, Type::DOUBLE};
  // ITK has two names for each 64-bit integer.
  Type type = io.GetComponentType();
  if (type == Type::LONGLONG) type = Type::LONG;
  if (type == Type::ULONGLONG) type = Type::ULONG;
  const auto* found = std::ranges::find(types, type);
  if (found == types.end())
    throw InputError("{}: its pixel type is not supported", io.GetFileName());
  return static_cast<PixelType>(found - types.begin());
}

HeaderFacts read_header(itk::ImageIOBase& io, const Path& file) {
  if (is_nifti(file)) {
    HeaderFacts facts = examine_nifti(file);
    io.ReadImageInformation();
    // ITK would rescale only some values of a vector image, or write past their end.
    if (facts.rescaled && io.GetNumberOfComponents() > 1)
      throw InputError("{}: its vectors have a scl_slope; save them as plain floats",
                       file.string());
    return facts;
  }
  require_safe_header(file);
  io.ReadImageInformation();
  Promise promise{{1, 1, 1}, static_cast<double>(io.GetNumberOfComponents())};
  promise.voxel_bytes *= static_cast<double>(bytes_of(pixel_type(io)));
  for (unsigned axis = 0; axis < io.GetNumberOfDimensions(); ++axis)
    promise.size[std::min(axis, 2U)] *= io.GetDimensions(axis);
  if (format_of(file) == Format::bmp) {
    std::uint32_t file_bytes = 0;
    std::memcpy(&file_bytes, &inspect(file, false).head.at(2), sizeof file_bytes);
    if (file_size(file) < file_bytes) throw InputError("{}: the file is cut off", file.string());
  }
  if (is_picture(file)) {
    require_plausible(file, promise);
    return {};
  }
  if (dynamic_cast<itk::MRCImageIO*>(&io) == nullptr) return examine_text_header(file, promise);
  itk::MRCHeaderObject::ConstPointer header;
  itk::ExposeMetaData(io.GetMetaDataDictionary(), itk::MRCImageIO::m_MetaDataHeaderName, header);
  const auto before =
      static_cast<double>(header->GetHeaderSize() + header->GetExtendedHeaderSize());
  require_length(file, static_cast<double>(file_size(file)) - before, promise);
  const auto& cell = header->GetHeader();
  return {cell.xlen != 0 && cell.ylen != 0 && cell.zlen != 0};
}

/// ITK 5.2 takes a NIfTI displacement field for a scalar image with its channels in dimension 5.
bool has_channel_planes(const itk::ImageIOBase& io) {
  return io.GetNumberOfDimensions() == 5 && io.GetNumberOfComponents() == 1 &&
         is_nifti(io.GetFileName());
}

Image read_geometry(itk::ImageIOBase& io, const Path& file, const HeaderFacts& facts) {
  const unsigned dimensions = io.GetNumberOfDimensions();
  Image::Size size{1, 1, 1};
  std::size_t channels = io.GetNumberOfComponents();
  for (unsigned axis = 0; axis < dimensions; ++axis) {
    if (axis < 3) {
      size[axis] = io.GetDimensions(axis);
    } else if (axis == 4 && has_channel_planes(io)) {
      channels = io.GetDimensions(axis);
    } else if (io.GetDimensions(axis) != 1) {
      throw InputError("{}: has more than three dimensions", file.string());
    }
  }
  Image image = blank_image(file, size, pixel_type(io), channels);
  Image::Vector spacing{};
  for (unsigned axis = 0; axis < std::min(dimensions, 3U); ++axis) {
    spacing[axis] = std::abs(io.GetSpacing(axis));
    image.origin[axis] = facts.origin_unit * io.GetOrigin(axis);
    for (unsigned c = 0; c < std::min(dimensions, 3U); ++c) {
      image.axes[axis][c] = std::copysign(1.0, io.GetSpacing(axis)) * io.GetDirection(axis)[c];
    }
  }
  const auto is_size = [](double value) { return value > 0 && std::isfinite(value); };
  if (facts.has_spacing && std::ranges::all_of(spacing, is_size)) image.spacing = spacing;
  return image;
}

/// Returns false where the data end early. Compressed MetaImage data may do so without a complaint,
/// so the last voxel is marked before the read. If the mark survives, a second read with another
/// mark tells a voxel that was never written from one that happens to equal the first.
template <class Pixel>
bool read_voxels(itk::ImageIOBase& io, std::vector<Pixel>& voxels) {
  for (const int byte : {0x3B, 0x4D}) {
    Pixel mark{};
    std::memset(&mark, byte, sizeof mark);
    voxels.back() = mark;
    io.Read(voxels.data());
    if (voxels.back() != mark) return true;
  }
  return false;
}

template <class Pixel>
void interleave(std::vector<Pixel>& planes, std::size_t channels) {
  std::vector<Pixel> mixed(planes.size());
  for (std::size_t i = 0; i < mixed.size(); ++i) {
    mixed[i] = planes[i % channels * (planes.size() / channels) + i / channels];
  }
  planes = std::move(mixed);
}

template <class Pixel>
void turn_ras_to_lps(std::vector<Pixel>& vectors) {
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (i % 3 != 2) vectors[i] = static_cast<Pixel>(-vectors[i]);
  }
}

/// Whether the picture's palette has a colour that is not grey. Its indices are then labels, even
/// in a slice that uses only the grey entries.
template <class Io>
bool has_coloured_palette(const itk::ImageIOBase& io) {
  const auto* own = dynamic_cast<const Io*>(&io);
  return own != nullptr && std::ranges::any_of(own->GetColorPalette(), [](const auto& colour) {
           return colour[0] != colour[1] || colour[0] != colour[2];
         });
}

}  // namespace

Image read_with_itk(const Path& file, HeaderUse use) {
  auto io = io_for(file);
  io->SetExpandRGBPalette(false);
  const Complaints complaints;
  std::string failure = "its data end before its last voxel";
  try {
    const HeaderFacts facts = read_header(*io, file);
    if (use.spacing && !facts.contradiction.empty()) {
      throw InputError("{}: {}; correct its header, or for a scan add spacing = [x, y, z] in mm",
                       file.string(), facts.contradiction);
    }
    if (is_picture(file) && !has_coloured_palette<itk::PNGImageIO>(*io) &&
        !has_coloured_palette<itk::BMPImageIO>(*io)) {
      io = io_for(file);
      io->SetExpandRGBPalette(true);
      read_header(*io, file);
    }
    Image image = read_geometry(*io, file, facts);
    select_everything(*io);
    const std::size_t header_remarks = complaints.text().size();
    // Versions of ITK that read a NIfTI displacement field as vectors turn them to LPS themselves.
    // The same change of signs turns them back, where they are wanted as stored.
    const bool turned = is_nifti(file) && !has_channel_planes(*io);
    const bool ras = facts.ras_vectors && turned != use.vector_space;
    const auto read = [&](auto& voxels) {
      if (!read_voxels(*io, voxels)) return false;
      if (has_channel_planes(*io)) interleave(voxels, image.channels);
      if (ras && image.channels == 3) turn_ras_to_lps(voxels);
      return true;
    };
    if (std::visit(read, image.voxels) && complaints.text().size() == header_remarks) {
      if (is_picture(file)) merge_grey_channels(image);
      return image;
    }
  } catch (const itk::ExceptionObject& error) {
    failure = error.GetDescription();
  }
  throw InputError("{}: the image is cut off or damaged ({})", file.string(),
                   one_line(complaints.text().empty() ? failure : complaints.text()));
}

}  // namespace voxfit::images
