// Reads and writes volumes. Any number of threads may do so at once: the libraries that decode the
// formats run in processes of their own (see images/codec_process.hpp).
#pragma once

#include <filesystem>

#include "voxfit/data.hpp"

namespace voxfit {

/// In the order of Image::Voxels.
enum class PixelType { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

/// What a file without a header cannot say.
struct RawLayout {
  Image::Size shape{};
  PixelType type = PixelType::uint8;
  bool big_endian = false;
  std::size_t header_bytes = 0;
};

/// What is taken from a header, beyond the voxels.
struct HeaderUse {
  bool spacing = false;      ///< the voxel size, so a header with two that differ is an error
  bool vector_space = true;  ///< the vectors' frame, so those in RAS are turned to LPS
};

/// A scan, with one value a voxel. `file` may be a folder of slices, or have * in its last part.
/// The layout is for a file whose name tells no format.
Image read_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw = {},
                 const Arrays& arrays = {}, HeaderUse use = {});

/// Whether the name is that of an image which may hold vectors.
bool is_volume(const std::filesystem::path& file);

/// An image of displacements, in three channels. They point along the axes of LPS, unless they are
/// `in_voxels`: then they follow a scan's indices, and are left as stored.
Image read_vector_image(const std::filesystem::path& file, bool in_voxels, const Arrays& arrays);

/// Writes MetaImage, NIfTI, NRRD, MRC, or one slice as PNG, as the extension says.
void write_image(const std::filesystem::path& file, const Image& image);

}  // namespace voxfit
