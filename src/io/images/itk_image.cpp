// The only file that includes ITK.
#include <itkBMPImageIO.h>
#include <itkMRCImageIO.h>
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>
#include <itkNiftiImageIO.h>
#include <itkNrrdImageIO.h>
#include <itkPNGImageIO.h>
#include <nifti1_io.h>

#include <boost/algorithm/string.hpp>
#include <cstring>
#include <iostream>
#include <sstream>

#include "src/errors.hpp"
#include "src/io/images/headers.hpp"

namespace voxfit::images {
namespace {

bool is_nifti(const Path& file) { return ends_in(file, {".nii", ".nii.gz"}); }
bool is_picture(const Path& file) { return ends_in(file, {".png", ".bmp"}); }

/// Null for any other format.
itk::ImageIOBase::Pointer io_for(const Path& file) {
  itk::ImageIOBase::Pointer io;
  if (ends_in(file, {".mha", ".mhd"})) io = itk::MetaImageIO::New();
  if (is_nifti(file)) io = itk::NiftiImageIO::New();
  if (ends_in(file, {".nrrd", ".nhdr"})) io = itk::NrrdImageIO::New();
  if (ends_in(file, {".mrc", ".rec"})) io = itk::MRCImageIO::New();
  if (ends_in(file, {".png"})) io = itk::PNGImageIO::New();
  if (ends_in(file, {".bmp"})) io = itk::BMPImageIO::New();
  if (io) io->SetFileName(file.string());
  return io;
}

/// MetaIO reports a short or damaged file on std::cerr, and then returns success.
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

HeaderFacts examine_nifti(const Path& file) {
  const Contents contents = inspect(file, true);
  nifti_1_header header{};
  if (contents.head.size() < sizeof header)
    throw InputError("{}: the file is cut off in its header", file.string());
  std::memcpy(&header, contents.head.data(), sizeof header);
  if (header.sizeof_hdr != sizeof header) swap_nifti_header(&header, 1);
  if (header.sizeof_hdr != sizeof header) throw InputError("{}: is no NIfTI-1 file", file.string());
  // ITK goes by the type, whatever bitpix says.
  int voxel_bytes = 0;
  nifti_datatype_sizes(header.datatype, &voxel_bytes, nullptr);
  if (voxel_bytes == 0 || header.dim[0] < 1 || header.dim[0] > 7)
    throw InputError("{}: its header is damaged, or its pixel type is not supported",
                     file.string());
  Promise promise{{1, 1, 1}, static_cast<double>(voxel_bytes)};
  for (int axis = 0; axis < header.dim[0]; ++axis)
    promise.size[std::min(axis, 2)] *= std::max<int>(header.dim[axis + 1], 1);
  require_length(file, static_cast<double>(contents.bytes) - std::max(header.vox_offset, 348.0F),
                 promise);

  HeaderFacts facts{.has_spacing = true,
                    .ras_vectors = header.intent_code == NIFTI_INTENT_DISPVECT};
  facts.rescaled =
      std::isnormal(header.scl_slope) && (header.scl_slope != 1 || header.scl_inter != 0);
  if (XYZT_TO_SPACE(header.xyzt_units) == NIFTI_UNITS_METER) facts.origin_unit = 1e3;
  if (XYZT_TO_SPACE(header.xyzt_units) == NIFTI_UNITS_MICRON) facts.origin_unit = 1e-3;
  Image::Vector pixdim{};
  Image::Vector sform{};
  bool differ = false;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    pixdim[axis] = std::abs(header.pixdim[axis + 1]);
    sform[axis] = std::hypot(header.srow_x[axis], header.srow_y[axis], header.srow_z[axis]);
    facts.has_spacing &= pixdim[axis] > 0;
    differ |= std::abs(sform[axis] - pixdim[axis]) > 1e-3 * pixdim[axis];
  }
  if (header.sform_code > 0 && differ) {
    facts.has_spacing = false;
    facts.contradiction =
        fmt::format("has two voxel sizes, {:g} by its sform and {:g} by its pixdim",
                    fmt::join(sform, " x "), fmt::join(pixdim, " x "));
    // ITK then takes its axes from the qform, and cannot do without one.
    if (header.qform_code <= 0)
      throw InputError("{}: {}; correct its header", file.string(), facts.contradiction);
  }
  return facts;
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
    // ITK would rescale only a part of the values, or write past their end.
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
  if (ends_in(file, {".bmp"})) {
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

void select_everything(itk::ImageIOBase& io) {
  itk::ImageIORegion region(io.GetNumberOfDimensions());
  for (unsigned axis = 0; axis < io.GetNumberOfDimensions(); ++axis) {
    region.SetSize(axis, io.GetDimensions(axis));
  }
  io.SetIORegion(region);
}

/// Compressed MetaImage data may end early without a complaint, and leave the rest as it was. A
/// last voxel that keeps two different marks was never written.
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

/// A palette with real colours marks labels, whichever of them one slice happens to use.
template <class Io>
bool has_coloured_palette(const itk::ImageIOBase& io) {
  const auto* own = dynamic_cast<const Io*>(&io);
  return own != nullptr && std::ranges::any_of(own->GetColorPalette(), [](const auto& colour) {
           return colour[0] != colour[1] || colour[0] != colour[2];
         });
}

}  // namespace

bool is_for_itk(const Path& file) { return io_for(file).IsNotNull(); }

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
    // An ITK that knows NIfTI's displacement fields for what they are turns them itself.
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

namespace voxfit {

void write_image(const std::filesystem::path& file, const Image& image) {
  const auto io = images::io_for(file);
  if (!io) throw InputError("{}: no format that can be written has this extension", file.string());
  io->SetNumberOfDimensions(3);
  for (unsigned axis = 0; axis < 3; ++axis) {
    io->SetDimensions(axis, image.size[axis]);
    io->SetSpacing(axis, image.spacing.value()[axis]);
    io->SetOrigin(axis, image.origin[axis]);
    io->SetDirection(axis, std::vector(image.axes[axis].begin(), image.axes[axis].end()));
  }
  io->SetUseCompression(true);
  images::select_everything(*io);
  std::visit(
      [&](const auto& voxels) {
        io->SetPixelTypeInfo(voxels.data());
        io->SetNumberOfComponents(image.channels);
        if (image.channels > 1) io->SetPixelType(itk::IOPixelEnum::VECTOR);
        io->Write(voxels.data());
      },
      image.voxels);
}

}  // namespace voxfit
