// Reads and writes volumes. Any number of threads may do so at once: the libraries that decode the
// formats run in processes of their own (see images/codec_process.hpp).
#pragma once

#include <filesystem>

#include "src/read/images/source.hpp"

namespace voxfit {

/// What a file without a header cannot say.
struct RawLayout {
  Image::Size shape{};
  PixelType type = PixelType::uint8;
  bool big_endian = false;
  std::size_t header_bytes = 0;
};

/// A scan, with one value a voxel. `file` may be a folder of slices, or have * in its last part.
/// The layout is for a file whose name tells no format, or whose header is none of that format.
/// Keeps a reference to the array that stands in for the file, if any does.
ImageSource open_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw = {},
                       const Arrays& arrays = {});

inline Image read_image(const std::filesystem::path& file,
                        const std::optional<RawLayout>& raw = {}) {
  return open_image(file, raw).whole();
}

/// Whether the name is that of an image which may hold vectors.
bool is_volume(const std::filesystem::path& file);

/// The centre of a voxel, in an image that has a spacing.
Image::Vector position_of(const Image& image, const Image::Size& indices);

/// An image of displacements, in three channels of double precision. They point along the axes of
/// LPS, unless they are `in_voxels`: then they follow a scan's indices, and are left as stored.
Image read_vector_image(const std::filesystem::path& file, bool in_voxels, const Arrays& arrays);

/// Writes MetaImage, NIfTI, NRRD, MRC, or one slice as PNG, as the extension says.
void write_image(const std::filesystem::path& file, const Image& image);

}  // namespace voxfit
