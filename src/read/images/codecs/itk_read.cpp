#include <boost/algorithm/string.hpp>
#include <cstring>
#include <iostream>
#include <sstream>

#include "src/read/images/codecs/itk.hpp"
#include "src/read/images/codecs/serve.hpp"
#include "src/read/images/codecs/text_header.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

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

ImageHeader read_header(itk::ImageIOBase& io, const Path& file) {
  io.ReadImageInformation();
  const unsigned dimensions = io.GetNumberOfDimensions();
  ImageHeader header;
  header.channels = io.GetNumberOfComponents();
  header.type = pixel_type(io);
  Image::Vector spacing{};
  for (unsigned axis = 0; axis < dimensions; ++axis) {
    if (axis >= 3 && io.GetDimensions(axis) != 1)
      throw InputError("{}: has more than three dimensions", file.string());
    if (axis >= 3) continue;
    header.size[axis] = io.GetDimensions(axis);
    spacing[axis] = std::abs(io.GetSpacing(axis));
    header.origin[axis] = io.GetOrigin(axis);
    for (unsigned c = 0; c < std::min(dimensions, 3U); ++c)
      header.axes[axis][c] = std::copysign(1.0, io.GetSpacing(axis)) * io.GetDirection(axis)[c];
  }
  if (std::ranges::all_of(spacing, [](double edge) { return edge > 0 && std::isfinite(edge); }))
    header.spacing = spacing;
  require_size(file, header);
  return header;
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

}  // namespace

ImageSource open_files(const std::vector<Path>& files, bool /*as_slice*/) {
  const Path& file = files.at(0);
  const TextHeader text(file);
  const auto io = io_for(file);
  const Complaints complaints;
  std::string failure = "its data end before its last voxel";
  try {
    ImageHeader header = read_header(*io, file);
    text.amend(header);
    const std::optional<FlatData> flat = text.find_data(header);
    // The channels of an NRRD file may lie along any axis.
    if (flat && header.channels == 1) return open_flat(header, flat->bytes, flat->layout);
    if (flat) require_length(header, *flat->bytes, flat->layout);

    require_room(file, header);
    Image image{.size = header.size,
                .channels = header.channels,
                .voxels = zeros(header.type, promised_bytes(header) / bytes_of(header.type))};
    select_everything(*io);
    const std::size_t header_remarks = complaints.text().size();
    if (std::visit([&](auto& voxels) { return read_voxels(*io, voxels); }, image.voxels) &&
        complaints.text().size() == header_remarks) {
      ImageSource whole(std::move(image));
      whole.header() = header;
      return whole;
    }
  } catch (const itk::ExceptionObject& error) {
    failure = error.GetDescription();
  }
  throw InputError("{}: the image is cut off or damaged ({})", file.string(),
                   one_line(complaints.text().empty() ? failure : complaints.text()));
}

}  // namespace voxfit::images
