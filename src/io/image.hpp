// The one way to read a volume. Each format has its reader in images/.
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
  bool spacing = false;      ///< so that one which contradicts itself is an error
  bool vector_space = true;  ///< so that RAS vectors are turned to LPS
};

/// A scan, with one value a voxel. `file` may be a folder of slices, or have * in its last part.
/// The layout is for a file whose name tells no format.
Image read_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw = {},
                 const Arrays& arrays = {}, HeaderUse use = {});

/// Whether the name is that of an image which may hold vectors.
bool is_volume(const std::filesystem::path& file);

/// An image of displacements, with three channels that point along LPS, or count a scan's voxels.
Image read_vector_image(const std::filesystem::path& file, bool in_voxels, const Arrays& arrays);

/// MetaImage, NIfTI, NRRD or MRC, as the extension says.
void write_image(const std::filesystem::path& file, const Image& image);

}  // namespace voxfit
