// Volumes in memory, and the one way to read them. Each format has its reader in images/.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace voxfit {

struct Image {
  using Vector = std::array<double, 3>;
  using Size = std::array<std::size_t, 3>;
  template <class... Pixel>
  using AnyOf = std::variant<std::vector<Pixel>...>;
  using Voxels = AnyOf<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t,
                       std::int32_t, std::uint64_t, std::int64_t, float, double>;

  Size size{};
  std::optional<Vector> spacing = {};  ///< none where the file gives no voxel size
  Vector origin{};                     ///< the centre of the first voxel
  /// The direction of each index in physical space (LPS).
  std::array<Vector, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  std::size_t channels = 1;
  /// The channels run fastest, and then the first index.
  Voxels voxels = {};
  /// Completes "the file ..." where there is no spacing.
  std::string why_no_spacing = "gives no voxel size";
};

/// In the order of Image::Voxels.
enum class PixelType { uint8, int8, uint16, int16, uint32, int32, uint64, int64, float32, float64 };

/// What a file without a header cannot say.
struct RawLayout {
  Image::Size shape{};
  PixelType type = PixelType::uint8;
  bool big_endian = false;
  std::size_t header_bytes = 0;
};

/// A scan, with one value a voxel. `file` may be a folder of slices, or have * in its last part.
/// The layout is for a file whose name tells no format.
Image read_image(const std::filesystem::path& file, const std::optional<RawLayout>& raw = {});

/// Whether the name is that of an image which may hold vectors.
bool is_volume(const std::filesystem::path& file);

/// An image of displacements, with three channels that point along LPS.
Image read_vector_image(const std::filesystem::path& file);

/// MetaImage, NIfTI, NRRD or MRC, as the extension says.
void write_image(const std::filesystem::path& file, const Image& image);

}  // namespace voxfit
