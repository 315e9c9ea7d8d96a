#include "src/read/images/flat_array.hpp"

#include <cstring>

#include "src/base/errors.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

/// Unpacking this much takes about a second.
constexpr std::size_t most_bytes_to_verify = std::size_t{1} << 28;
/// A call to the system costs as much as copying this many bytes.
constexpr std::size_t bytes_worth_skipping = 4096;

template <class Word>
void swap_words(std::span<char> bytes, Word (*swapped)(Word)) {
  for (std::size_t first = 0; first < bytes.size(); first += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &bytes[first], sizeof word);
    word = swapped(word);
    std::memcpy(&bytes[first], &word, sizeof word);
  }
}

void swap_bytes(Image::Voxels& voxels) {
  const std::span<char> bytes = bytes_of(voxels);
  const std::size_t width = bytes_of(type_of(voxels));
  if (width == 2)
    swap_words(
        bytes, +[](std::uint16_t word) { return __builtin_bswap16(word); });
  if (width == 4)
    swap_words(
        bytes, +[](std::uint32_t word) { return __builtin_bswap32(word); });
  if (width == 8)
    swap_words(
        bytes, +[](std::uint64_t word) { return __builtin_bswap64(word); });
}

Image::Voxels read_flat(const ImageFacts& header, Bytes& data, const FlatLayout& layout,
                        const VoxelBox& box) {
  const std::size_t width = header.channels * bytes_of(header.type);
  const std::size_t row = box.size[0] * width;
  const std::size_t pitch = header.size[0] * width;
  const std::size_t rows_at_once = pitch - row < bytes_worth_skipping ? box.size[1] : 1;
  Image::Voxels voxels = zeros(header.type, box.count() * header.channels);
  std::vector<char> band(row == pitch ? 0 : (rows_at_once - 1) * pitch + row);
  for (std::size_t r = 0; r < box.size[1] * box.size[2]; r += rows_at_once) {
    const std::span<char> rows = bytes_of(voxels).subspan(r * row, rows_at_once * row);
    const std::span<char> into = band.empty() ? rows : std::span(band);
    const std::size_t first = VoxelBox{{}, header.size}.place_of(
        box.first[0], box.first[1] + static_cast<long>(r % box.size[1]),
        box.first[2] + static_cast<long>(r / box.size[1]));
    if (data.read(layout.offset + first * width, into) < into.size()) {
      require_length(header, data, layout);
      throw InputError("{}: the file was cut off while it was read", data.file().string());
    }
    for (std::size_t y = 0; y < rows_at_once && !band.empty(); ++y)
      std::memcpy(&rows[y * row], &band[y * pitch], row);
  }
  if (layout.big_endian) swap_bytes(voxels);
  return voxels;
}

}  // namespace

void require_length(const ImageFacts& header, Bytes& data, const FlatLayout& layout) {
  const std::size_t promised = promised_bytes(header);
  // A wrong size in the header leaves at least one layer over. A line's end or padding leaves less.
  const std::size_t too_many =
      promised + std::max<std::size_t>(promised / std::ranges::max(header.size), 8);
  const std::size_t length = data.length(layout.offset + too_many);
  const std::size_t found = length - std::min(length, layout.offset);
  if (found < promised) {
    throw InputError(
        "{}: the file is cut off: its header promises {} bytes of voxels, and it has {}",
        data.file().string(), promised, found);
  }
  if (found >= too_many && layout.ends_file) {
    throw InputError("{}: has more data than it describes: its header promises {} bytes of voxels",
                     data.file().string(), promised);
  }
}

ImageSource open_flat(ImageHeader header, const SharedBytes& data, const FlatLayout& layout) {
  require_size(data->file(), header);
  const ImageFacts facts = header;
  if (data->known_length() || promised_bytes(facts) <= most_bytes_to_verify) {
    require_length(facts, *data, layout);
  } else {
    require_plausible(data->file(), static_cast<double>(promised_bytes(facts)));
  }
  return {std::move(header), [=](const VoxelBox& box) {
            Image::Voxels voxels = read_flat(facts, *data, layout, box);
            if (box.end(2) == static_cast<long>(facts.size[2]))
              require_length(facts, *data, layout);
            return voxels;
          }};
}

}  // namespace voxfit::images
