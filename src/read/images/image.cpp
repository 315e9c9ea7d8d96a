#include "src/read/images/image.hpp"

#include <cmath>

#include "src/base/errors.hpp"
#include "src/base/files.hpp"
#include "src/read/images/readers.hpp"

namespace voxfit {
namespace {

using images::Codec;
using images::CodecProcess;

/// Scales the axes to unit length. Axes from an affine matrix are as long as a voxel, and the voxel
/// size would then count twice.
void normalise_axes(const std::filesystem::path& name, Image& image) {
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
Image copy_of(const std::filesystem::path& name, Image image) {
  normalise_axes(name, image);
  images::require_size(name, image.size, image.channels);
  const std::size_t count = std::visit([](const auto& own) { return own.size(); }, image.voxels);
  if (count == image.size[0] * image.size[1] * image.size[2] * image.channels) return image;
  throw InputError("{}: has {} values, which are not those of {} voxels of {} channels",
                   name.string(), count, fmt::join(image.size, " x "), image.channels);
}

Image read_any_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw,
                     const Arrays& arrays, HeaderUse use) {
  if (const auto* image = stand_in<Image>(arrays, file)) return copy_of(file, *image);
  std::error_code unreadable;
  if (is_directory(file, unreadable) ||
      (!exists(file, unreadable) && file.filename().string().find('*') != std::string::npos)) {
    return images::read_folder(file);
  }
  require_file(file);
  if (const auto codec = images::codec_for(file)) return CodecProcess(*codec).read({file}, use);
  if (raw) return images::read_raw(file, *raw);
  if (images::is_dicom(file)) return CodecProcess(Codec::dicom).read({file});
  throw InputError(
      "{}: an image must end in .mha, .mhd, .nii, .nii.gz, .nrrd, .nhdr, .mrc, .rec, .tif or .h5, "
      "or be a folder of slices; a raw volume needs its 'shape' and 'type' in [image]",
      file.string());
}

}  // namespace

Image read_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw,
                 const Arrays& arrays, HeaderUse use) {
  Image image = read_any_image(file, raw, arrays, use);
  if (image.channels != 1) {
    throw InputError("{}: has {} values a voxel, and a scan needs one", file.string(),
                     image.channels);
  }
  return image;
}

bool is_volume(const std::filesystem::path& file) { return images::codec_for(file) == Codec::itk; }

Image read_vector_image(const std::filesystem::path& file, bool in_voxels, const Arrays& arrays) {
  if (!is_volume(file) && !arrays.contains(file.filename())) {
    require_file(file);
    throw InputError("{}: a field must be a MetaImage, NIfTI or NRRD file", file.string());
  }
  Image image = read_any_image(file, {}, arrays, {.spacing = true, .vector_space = !in_voxels});
  if (image.channels != 3) {
    throw InputError("{}: has {} values a voxel, and a field needs three", file.string(),
                     image.channels);
  }
  if (!image.spacing) throw InputError("{}: gives no voxel size", file.string());
  return image;
}

void write_image(const std::filesystem::path& file, const Image& image) {
  if (!is_volume(file))
    throw InputError("{}: no format that can be written has this extension", file.string());
  CodecProcess(Codec::itk).write(file, image);
}

}  // namespace voxfit
