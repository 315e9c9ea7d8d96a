#include "src/read/images/image.hpp"

#include <cmath>

#include "src/base/errors.hpp"
#include "src/base/files.hpp"
#include "src/read/images/codec_process.hpp"
#include "src/read/images/flat_array.hpp"
#include "src/read/images/folder.hpp"
#include "src/read/images/formats.hpp"
#include "src/read/images/parsers.hpp"
#include "src/read/images/picture_stack.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit {
namespace {

using images::Codec;
using images::Format;

/// Scales the axes to unit length. Axes from an affine matrix are as long as a voxel, and the voxel
/// size would then count twice.
void normalise_axes(const std::filesystem::path& name, ImageHeader& image) {
  for (std::size_t i = 0; i < 3; ++i) {
    Image::Vector& axis = image.axes[i];
    const double length = std::hypot(axis[0], axis[1], axis[2]);
    const auto is = [&](double size) { return std::abs(length / size - 1) < 0.01; };
    if (!is(1) && !is(image.spacing ? (*image.spacing)[i] : length)) {
      throw InputError("{}: an axis is {:g} long, which is neither 1 nor its spacing",
                       name.string(), length);
    }
    for (double& component : axis) component /= length;
  }
}

/// An image that the caller has passed in memory, checked as a file's header would be.
ImageSource open_array(const std::filesystem::path& name, const Image& image) {
  ImageSource source = ImageSource::viewing(image);
  normalise_axes(name, source.header());
  images::require_size(name, source.header());
  const std::size_t count = std::visit([](const auto& own) { return own.size(); }, image.voxels);
  if (count == source.box().count() * image.channels) return source;
  throw InputError("{}: has {} values, which are not those of {} voxels of {} channels",
                   name.string(), count, fmt::join(image.size, " x "), image.channels);
}

std::size_t length_of(const RawLayout& raw) {
  return raw.header_bytes + images::promised_bytes({.size = raw.shape, .type = raw.type});
}

ImageSource open_raw(const std::filesystem::path& file, const RawLayout& raw) {
  if (file_size(file) != length_of(raw)) {
    throw InputError("{}: has {} bytes, and its 'shape', 'type' and 'header_bytes' make {}",
                     file.string(), file_size(file), length_of(raw));
  }
  return images::open_flat({{.size = raw.shape, .type = raw.type}}, images::stored_bytes(file),
                           {raw.header_bytes, raw.big_endian});
}

ImageSource open_format(const std::filesystem::path& file, Format format) {
  if (images::is_picture(file)) return images::open_picture(file);
  if (format == Format::nifti) return images::open_nifti(file);
  if (format == Format::mrc) return images::open_mrc(file);
  if (format == Format::aim) return images::open_aim(file);
  if (format == Format::isq) return images::open_isq(file);
  return open_with(format == Format::parosol ? Codec::parosol : Codec::itk, {file});
}

ImageSource open_any_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw,
                           const Arrays& arrays) {
  if (const auto* image = stand_in<Image>(arrays, file)) return open_array(file, *image);
  std::error_code unreadable;
  if (is_directory(file, unreadable) ||
      (!exists(file, unreadable) && file.filename().string().find('*') != std::string::npos)) {
    return images::open_folder(file);
  }
  require_file(file);
  try {
    if (const auto format = images::format_of(file)) return open_format(file, *format);
  } catch (const InputError&) {
    // Some scanners call their raw volumes .rec, and a header may be beyond repair.
    if (!raw || file_size(file) != length_of(*raw)) throw;
  }
  if (raw) return open_raw(file, *raw);
  if (images::is_dicom(file)) return open_with(Codec::dicom, {file});
  throw InputError(
      "{}: an image must end in .mha, .mhd, .nii, .nii.gz, .nrrd, .nhdr, .mrc, .rec, .tif, .btf, "
      ".aim, .isq or .h5, or be a folder of slices; a raw volume needs its 'shape' and 'type' in "
      "[image]",
      file.string());
}

/// From RAS to LPS, and from where each voxel goes to how far it moves.
void make_lps_displacements(Vectors vectors, Image& field) {
  auto& values = std::get<std::vector<double>>(field.voxels);
  const auto [columns, rows, slices] = field.size;
  for (std::size_t i = 0; i < columns * rows * slices; ++i) {
    const Image::Size indices{i % columns, i / columns % rows, i / columns / rows};
    for (std::size_t c = 0; c < 3; ++c) {
      double& value = values[3 * i + c];
      if (c < 2) value = -value;
      if (vectors == Vectors::ras_positions) value -= position_of(field, indices)[c];
    }
  }
}

}  // namespace

ImageSource open_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw,
                       const Arrays& arrays) {
  ImageSource image = open_any_image(file, raw, arrays);
  if (image.header().channels != 1) {
    throw InputError("{}: has {} values a voxel, and a scan needs one", file.string(),
                     image.header().channels);
  }
  return image;
}

bool is_volume(const std::filesystem::path& file) {
  const std::optional<Format> format = images::format_of(file);
  return format == Format::meta_image || format == Format::nifti || format == Format::nrrd;
}

Image::Vector position_of(const Image& image, const Image::Size& indices) {
  Image::Vector position = image.origin;
  for (std::size_t c = 0; c < 3; ++c) {
    for (std::size_t axis = 0; axis < 3; ++axis)
      position[c] +=
          static_cast<double>(indices[axis]) * image.spacing.value()[axis] * image.axes[axis][c];
  }
  return position;
}

Image read_vector_image(const std::filesystem::path& file, bool in_voxels, const Arrays& arrays) {
  if (!is_volume(file) && !arrays.contains(file.filename())) {
    require_file(file);
    throw InputError("{}: a field must be a MetaImage, NIfTI or NRRD file", file.string());
  }
  const ImageSource source = open_any_image(file, {}, arrays);
  const ImageHeader& header = source.header();
  if (header.channels != 3) {
    throw InputError("{}: has {} values a voxel, and a field needs three", file.string(),
                     header.channels);
  }
  if (!header.spacing_doubt.empty())
    throw InputError("{}: {}; correct its header", file.string(), header.spacing_doubt);
  if (!header.spacing) throw InputError("{}: gives no voxel size", file.string());
  if (in_voxels && header.vectors == Vectors::ras_positions)
    throw InputError("{}: holds NiftyReg's positions in mm, and not voxels", file.string());
  images::require_room(file, header);
  Image field = source.converted(std::identity(), PixelType::float64).whole();
  if (!in_voxels && header.vectors != Vectors::lps) make_lps_displacements(header.vectors, field);
  return field;
}

void write_image(const std::filesystem::path& file, const Image& image) {
  if (!is_volume(file) && !images::ends_in(file, {".mrc", ".png"}))
    throw InputError("{}: no format that can be written has this extension", file.string());
  images::CodecProcess(Codec::itk).write(file, image);
}

}  // namespace voxfit
