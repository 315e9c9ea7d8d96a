// Images and tables in memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>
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
  std::optional<Vector> spacing = {};  ///< in mm; none where the file gives no voxel size
  Vector origin{};                     ///< the centre of the first voxel
  /// The direction of each index in physical space (LPS).
  std::array<Vector, 3> axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  std::size_t channels = 1;
  /// The channels run fastest, and then the first index.
  Voxels voxels = {};
};

/// A table of numbers, with a list of values for each heading.
struct Columns {
  std::vector<std::string> headings;
  std::vector<std::vector<double>> values;
};

/// Each stands in for any file of its name that a case or an option names.
using Arrays = std::map<std::string, std::variant<Image, Columns>>;

}  // namespace voxfit
