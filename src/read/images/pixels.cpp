#include "src/read/images/pixels.hpp"

#include <boost/mp11/algorithm.hpp>
#include <cmath>
#include <cstring>

#include "src/base/errors.hpp"

namespace voxfit::images {

Image::Voxels zeros(PixelType type, std::size_t count) {
  return boost::mp11::mp_with_index<std::variant_size_v<Image::Voxels>>(
      static_cast<std::size_t>(type),
      [&](auto index) { return Image::Voxels(std::in_place_index<index>, count); });
}

PixelType type_of(const Image::Voxels& voxels) { return static_cast<PixelType>(voxels.index()); }

std::size_t bytes_of(PixelType type) {
  constexpr std::array<std::size_t, 10> sizes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
  return sizes.at(static_cast<std::size_t>(type));
}

std::span<char> bytes_of(Image::Voxels& voxels) {
  return std::visit(
      [](auto& own) {
        return std::span(reinterpret_cast<char*>(own.data()), own.size() * sizeof(own[0]));
      },
      voxels);
}

std::span<const char> bytes_of(const Image::Voxels& voxels) {
  return std::visit(
      [](const auto& own) {
        return std::span(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(own[0]));
      },
      voxels);
}

Image::Voxels reframed(const Image::Voxels& voxels, const VoxelBox& held, const VoxelBox& wanted) {
  const std::span<const char> from = bytes_of(voxels);
  const std::size_t width = from.size() / held.count();
  Image::Voxels others = zeros(type_of(voxels), wanted.count() * width / bytes_of(type_of(voxels)));
  const std::span<char> to = bytes_of(others);
  const VoxelBox both = wanted.clipped(held);
  for (long z = both.first[2]; z < both.end(2) && both.size[0] > 0; ++z) {
    for (long y = both.first[1]; y < both.end(1); ++y) {
      std::memcpy(&to[width * wanted.place_of(both.first[0], y, z)],
                  &from[width * held.place_of(both.first[0], y, z)], width * both.size[0]);
    }
  }
  return others;
}

Image::Voxels stack_slices(const VoxelBox& box, PixelType type,
                           const std::function<Image::Voxels(long)>& read) {
  if (box.size[2] == 1) return read(box.first[2]);
  Image::Voxels voxels = zeros(type, box.count());
  const std::size_t length = bytes_of(voxels).size() / box.size[2];
  for (long z = box.first[2]; z < box.end(2); ++z) {
    const Image::Voxels slice = read(z);
    std::memcpy(&bytes_of(voxels)[(z - box.first[2]) * length], bytes_of(slice).data(), length);
  }
  return voxels;
}

void merge_grey_channels(Image::Voxels& voxels, std::size_t channels, const Path& file) {
  const auto merge = [&](auto& values) {
    for (std::size_t i = 0; channels >= 3 && i < values.size(); i += channels) {
      if (values[i] != values[i + 1] || values[i] != values[i + 2])
        throw InputError("{}: is in colour, and a scan needs grey values", file.string());
    }
    for (std::size_t i = 0; i < values.size() / channels; ++i) values[i] = values[i * channels];
    values.resize(values.size() / channels);
  };
  if (channels > 1) std::visit(merge, voxels);
}

unsigned packed_value(std::span<const char> row, std::size_t index, std::size_t bits) {
  const std::size_t end = (index + 1) * bits;
  unsigned window = 0;
  for (std::size_t byte = index * bits / 8; byte < (end + 7) / 8; ++byte)
    window = window << 8 | static_cast<std::uint8_t>(row[byte]);
  return window >> (-end % 8) & ((1U << bits) - 1);
}

double from_half(double stored) {
  const auto bits = static_cast<int>(stored);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return bits >> 15 == 0 ? size : -size;
}

}  // namespace voxfit::images
