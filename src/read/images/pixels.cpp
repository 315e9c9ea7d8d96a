#include "src/read/images/pixels.hpp"

#include <unistd.h>

#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <fstream>

#include "src/base/errors.hpp"

namespace voxfit::images {

Image::Voxels no_voxels(PixelType type) {
  return boost::mp11::mp_with_index<std::variant_size_v<Image::Voxels>>(
      static_cast<std::size_t>(type),
      [](auto index) { return Image::Voxels(std::in_place_index<index>); });
}

PixelType type_of(const Image& image) { return static_cast<PixelType>(image.voxels.index()); }

std::size_t bytes_of(PixelType type) {
  constexpr std::array<std::size_t, 10> sizes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
  return sizes.at(static_cast<std::size_t>(type));
}

std::span<char> bytes_of(Image& image) {
  return std::visit(
      [](auto& voxels) {
        return std::span(reinterpret_cast<char*>(voxels.data()), voxels.size() * sizeof(voxels[0]));
      },
      image.voxels);
}

void require_size(const Path& file, const Image::Size& size, std::size_t channels) {
  constexpr std::size_t most_voxels_a_side = 65534;
  for (const std::size_t count : size) {
    if (count >= 1 && count <= most_voxels_a_side) continue;
    throw InputError("{}: has {} voxels along an axis, and 1 to {} are allowed", file.string(),
                     count, most_voxels_a_side);
  }
  if (channels < 1 || channels > 4) {
    throw InputError("{}: has {} values a voxel", file.string(), channels);
  }
}

Image blank_image(const Path& file, const Image::Size& size, PixelType type, std::size_t channels) {
  require_size(file, size, channels);
  const std::size_t count = size[0] * size[1] * size[2] * channels;
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (count * bytes_of(type) > memory) {
    throw InputError("{}: its header promises {} GiB of voxels, more than this machine's memory",
                     file.string(), count * bytes_of(type) >> 30);
  }
  Image image{.size = size, .channels = channels, .voxels = no_voxels(type)};
  std::visit([&](auto& voxels) { voxels = std::decay_t<decltype(voxels)>(count); }, image.voxels);
  return image;
}

void read_pixels(const Path& file, std::size_t offset, bool big_endian, Image& image) {
  const std::span<char> bytes = bytes_of(image);
  std::ifstream stream(file, std::ios::binary);
  if (!stream.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes))) {
    throw InputError("{}: the file is cut off: its {} slices need {} bytes, and it has {}",
                     file.string(), image.size[2], offset + bytes.size(), file_size(file));
  }
  const std::size_t width = bytes_of(type_of(image));
  for (std::size_t first = 0; big_endian && first < bytes.size(); first += width) {
    std::ranges::reverse(bytes.subspan(first, width));
  }
}

Image read_raw(const Path& file, const RawLayout& layout) {
  const auto& [shape, type, big_endian, header_bytes] = layout;
  const std::size_t expected = header_bytes + shape[0] * shape[1] * shape[2] * bytes_of(type);
  if (file_size(file) != expected) {
    throw InputError("{}: has {} bytes, and its 'shape', 'type' and 'header_bytes' make {}",
                     file.string(), file_size(file), expected);
  }
  Image image = blank_image(file, shape, type);
  read_pixels(file, header_bytes, big_endian, image);
  return image;
}

bool merge_grey_channels(Image& image) {
  const std::size_t channels = image.channels;
  const auto merge = [&](auto& values) {
    for (std::size_t i = 0; channels >= 3 && i < values.size(); i += channels) {
      if (values[i] != values[i + 1] || values[i] != values[i + 2]) return false;
    }
    for (std::size_t i = 0; i < values.size() / channels; ++i) values[i] = values[i * channels];
    values.resize(values.size() / channels);
    image.channels = 1;
    return true;
  };
  return channels == 1 || std::visit(merge, image.voxels);
}

void put_slice(Image& volume, std::size_t z, Image slice, const Path& file) {
  if (slice.channels != 1) {
    throw InputError("{}: is in colour, and a scan needs grey values", file.string());
  }
  if (slice.size != Image::Size{volume.size[0], volume.size[1], 1}) {
    throw InputError("{}: has {} pixels where the first slice has {} x {} x 1", file.string(),
                     fmt::join(slice.size, " x "), volume.size[0], volume.size[1]);
  }
  if (type_of(slice) != type_of(volume)) {
    throw InputError("{}: has another pixel type than the first slice", file.string());
  }
  const std::span<char> bytes = bytes_of(slice);
  std::ranges::copy(bytes, &bytes_of(volume)[z * bytes.size()]);
}

}  // namespace voxfit::images
