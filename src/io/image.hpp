// Scalar volumes in MetaImage, NIfTI, NRRD and MRC files.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

namespace voxfit {

struct Image {
  using Vector = std::array<double, 3>;
  template <class... Pixel>
  using AnyOf = std::variant<std::vector<Pixel>...>;

  std::array<std::size_t, 3> size{};
  std::optional<Vector> spacing;  ///< none where the file gives no voxel size
  Vector origin{};                ///< the centre of the first voxel
  /// The direction of each index in physical space (LPS).
  std::array<Vector, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  /// The first index runs fastest.
  AnyOf<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t, std::int32_t,
        std::uint64_t, std::int64_t, float, double>
      voxels;
};

Image read_image(const std::filesystem::path& file);

/// The extension chooses the format.
void write_image(const std::filesystem::path& file, const Image& image);

}  // namespace voxfit
