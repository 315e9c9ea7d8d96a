// The only file that includes ITK.
#include "src/io/image.hpp"

#include <itkMRCImageIO.h>
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>
#include <itkNiftiImageIO.h>
#include <itkNrrdImageIO.h>
#include <unistd.h>
#include <zlib.h>

#include <boost/algorithm/string.hpp>
#include <cstring>
#include <iostream>
#include <sstream>

#include "src/errors.hpp"
#include "src/io/files.hpp"

namespace voxfit {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_voxels_a_side = 65534;

itk::ImageIOBase::Pointer io_for(const fs::path& file) {
  const auto ends_with = [&](std::initializer_list<const char*> endings) {
    return std::any_of(endings.begin(), endings.end(), [&](const char* ending) {
      return boost::iends_with(file.string(), ending);
    });
  };
  itk::ImageIOBase::Pointer io;
  if (ends_with({".mha", ".mhd"})) io = itk::MetaImageIO::New();
  if (ends_with({".nii", ".nii.gz"})) io = itk::NiftiImageIO::New();
  if (ends_with({".nrrd", ".nhdr"})) io = itk::NrrdImageIO::New();
  if (ends_with({".mrc", ".rec"})) io = itk::MRCImageIO::New();
  if (!io) {
    throw InputError(
        "{}: an image must end in .mha, .mhd, .nii, .nii.gz, .nrrd, .nhdr, .mrc or .rec",
        file.string());
  }
  io->SetFileName(file.string());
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

/// A file's first bytes and its length, both after any gzip.
struct Contents {
  std::string head;
  std::size_t bytes = 0;
};

Contents inspect(const fs::path& file, bool to_the_end) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rb"), gzclose);
  Contents contents;
  std::string block(std::size_t{1} << 16, '\0');
  int count = 0;
  while ((count = gzread(stream.get(), block.data(), block.size())) > 0) {
    if (contents.bytes == 0) contents.head = block.substr(0, count);
    contents.bytes += count;
    if (gzdirect(stream.get()) != 0) return {contents.head, fs::file_size(file)};
    if (!to_the_end) break;
  }
  if (count < 0) throw InputError("{}: its compressed data are damaged", file.string());
  return contents;
}

/// ITK takes a missing voxel size for 1, and reads half a NIfTI or MRC file without a word. Returns
/// whether there is a voxel size.
bool examine_header(itk::ImageIOBase& io, const fs::path& file) {
  const bool nifti = dynamic_cast<itk::NiftiImageIO*>(&io) != nullptr;
  const Contents contents = inspect(file, nifti);
  const auto require_data_after = [&](std::size_t header_bytes, std::size_t data_bytes) {
    if (contents.bytes >= header_bytes + data_bytes) return;
    throw InputError("{}: the file is cut off: its header promises {} bytes, and it has {}",
                     file.string(), header_bytes + data_bytes, contents.bytes);
  };
  const auto three_floats_set = [&](std::size_t offset) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (contents.head.substr(offset + 4 * axis, 4) == std::string(4, '\0')) return false;
    }
    return true;
  };
  const auto number = [&](const char* key) {
    std::string text;
    itk::ExposeMetaData(io.GetMetaDataDictionary(), key, text);
    return static_cast<std::size_t>(std::stod(text));
  };

  if (nifti) {
    require_data_after(number("vox_offset"), io.GetImageSizeInPixels() * number("bitpix") / 8);
    return three_floats_set(80);  // pixdim[1]
  }
  if (dynamic_cast<itk::MRCImageIO*>(&io) != nullptr) {
    itk::MRCHeaderObject::ConstPointer header;
    itk::ExposeMetaData(io.GetMetaDataDictionary(), itk::MRCImageIO::m_MetaDataHeaderName, header);
    require_data_after(header->GetHeaderSize() + header->GetExtendedHeaderSize(),
                       io.GetImageSizeInBytes());
    return three_floats_set(40);  // the cell's lengths
  }
  const auto has = [&](const char* key) { return boost::icontains(contents.head, key); };
  return has("ElementSpacing") || has("ElementSize") || has("\nspacings:") ||
         has("\nspace directions:");
}

template <std::size_t Alternative = 0>
void allocate(Image& image, const itk::ImageIOBase& io) {
  using Voxels = decltype(image.voxels);
  if constexpr (Alternative == std::variant_size_v<Voxels>) {
    throw InputError("{}: its pixel type is not supported", io.GetFileName());
  } else {
    using Pixel = typename std::variant_alternative_t<Alternative, Voxels>::value_type;
    // ITK has two names for each 64-bit integer.
    auto type = io.GetComponentType();
    if (type == itk::IOComponentEnum::LONGLONG) type = itk::IOComponentEnum::LONG;
    if (type == itk::IOComponentEnum::ULONGLONG) type = itk::IOComponentEnum::ULONG;
    if (type != itk::ImageIOBase::MapPixelType<Pixel>::CType)
      return allocate<Alternative + 1>(image, io);
    image.voxels.emplace<Alternative>(io.GetImageSizeInPixels());
  }
}

Image read_geometry(itk::ImageIOBase& io, const fs::path& file) {
  const unsigned dimensions = io.GetNumberOfDimensions();
  if (io.GetNumberOfComponents() != 1) {
    throw InputError("{}: has {} values a voxel, and a scan needs one", file.string(),
                     io.GetNumberOfComponents());
  }
  Image image;
  image.size = {1, 1, 1};
  Image::Vector spacing{};
  for (unsigned axis = 0; axis < dimensions; ++axis) {
    const std::size_t size = io.GetDimensions(axis);
    if (axis >= 3 && size != 1)
      throw InputError("{}: has more than three dimensions", file.string());
    if (size < 1 || size > most_voxels_a_side) {
      throw InputError("{}: has {} voxels along an axis, and 1 to {} are allowed", file.string(),
                       size, most_voxels_a_side);
    }
    if (axis >= 3) continue;
    image.size[axis] = size;
    spacing[axis] = std::abs(io.GetSpacing(axis));
    image.origin[axis] = io.GetOrigin(axis);
    for (unsigned c = 0; c < std::min(dimensions, 3U); ++c) {
      image.axes[axis][c] = std::copysign(1.0, io.GetSpacing(axis)) * io.GetDirection(axis)[c];
    }
  }
  if (io.GetImageSizeInBytes() > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) {
    throw InputError("{}: its header promises {} GiB of voxels, more than this machine's memory",
                     file.string(), io.GetImageSizeInBytes() >> 30);
  }
  const auto is_size = [](double value) { return value > 0 && std::isfinite(value); };
  if (examine_header(io, file) && std::all_of(spacing.begin(), spacing.end(), is_size)) {
    image.spacing = spacing;
  }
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

}  // namespace

Image read_image(const fs::path& file) {
  require_file(file);
  const auto io = io_for(file);
  const Complaints complaints;
  std::string failure = "its data end before its last voxel";
  try {
    io->ReadImageInformation();
    Image image = read_geometry(*io, file);
    allocate(image, *io);
    select_everything(*io);
    const std::size_t header_remarks = complaints.text().size();
    const bool whole =
        std::visit([&](auto& voxels) { return read_voxels(*io, voxels); }, image.voxels);
    if (whole && complaints.text().size() == header_remarks) return image;
  } catch (const itk::ExceptionObject& error) {
    failure = error.GetDescription();
  }
  throw InputError("{}: the image is cut off or damaged ({})", file.string(),
                   one_line(complaints.text().empty() ? failure : complaints.text()));
}

void write_image(const fs::path& file, const Image& image) {
  const auto io = io_for(file);
  io->SetNumberOfDimensions(3);
  for (unsigned axis = 0; axis < 3; ++axis) {
    io->SetDimensions(axis, image.size[axis]);
    io->SetSpacing(axis, image.spacing.value()[axis]);
    io->SetOrigin(axis, image.origin[axis]);
    io->SetDirection(axis, std::vector(image.axes[axis].begin(), image.axes[axis].end()));
  }
  io->SetUseCompression(true);
  select_everything(*io);
  std::visit(
      [&](const auto& voxels) {
        io->SetPixelTypeInfo(voxels.data());
        io->Write(voxels.data());
      },
      image.voxels);
}

}  // namespace voxfit
