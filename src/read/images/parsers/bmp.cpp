// Windows bitmaps, as NRecon and CTAn write their slices.
#include <utility>

#include "src/base/errors.hpp"
#include "src/read/images/bytes.hpp"
#include "src/read/images/palette.hpp"
#include "src/read/images/parsers.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

enum class BmpCompression : std::uint32_t { none, runs_of_8_bits, runs_of_4_bits, bit_fields };

struct Bitmap {
  SharedBytes data;
  ImageHeader header = {};
  std::size_t offset = 0;
  std::size_t bits = 0;
  BmpCompression compression = {};
  bool top_down = false;
  std::vector<Colour> palette = {};

  std::size_t width() const { return header.size[0]; }
  std::size_t height() const { return header.size[1]; }
  std::size_t pitch() const { return (width() * bits + 31) / 32 * 4; }
  bool has_runs() const {
    return compression ==
           (bits == 8 ? BmpCompression::runs_of_8_bits : BmpCompression::runs_of_4_bits);
  }
  InputError damage() const {
    return InputError("{}: the image is cut off or damaged", data->file().string());
  }
};

/// A byte for each pixel, in the order of the file's rows.
std::string unpack_runs(const Bitmap& bitmap) {
  const std::string packed = bitmap.data->text(bitmap.offset, bitmap.data->length(0));
  std::size_t next = 0;
  const auto take = [&](std::size_t count) {
    if (next + count > packed.size()) throw bitmap.damage();
    return std::span(packed).subspan(std::exchange(next, next + count), count);
  };
  const auto take_byte = [&]() -> std::size_t { return static_cast<std::uint8_t>(take(1)[0]); };
  std::string pixels(bitmap.width() * bitmap.height(), '\0');
  for (std::size_t x = 0, y = 0; y < bitmap.height();) {
    std::size_t count = take_byte();
    const bool repeats = count > 0;
    if (!repeats) count = take_byte();
    // A count of 0 is followed by 0 to end the row, 1 to end the picture, 2 to jump, or the number
    // of pixels that are stored one by one.
    if (!repeats && count == 1) break;
    if (!repeats && count < 3) {
      x = count == 0 ? 0 : x + take_byte();
      y += count == 0 ? 1 : take_byte();
      continue;
    }
    const auto values = take(repeats ? 1 : (count * bitmap.bits + 15) / 16 * 2);
    for (std::size_t i = 0; i < count && x < bitmap.width(); ++i) {
      pixels[y * bitmap.width() + x++] =
          static_cast<char>(packed_value(values, repeats ? i % (8 / bitmap.bits) : i, bitmap.bits));
    }
  }
  return pixels;
}

Image::Voxels read_bitmap(const Bitmap& bitmap, const VoxelBox& box) {
  const bool runs = bitmap.has_runs();
  const std::size_t bits = runs ? 8 : bitmap.bits;
  const std::size_t pitch = runs ? bitmap.width() : bitmap.pitch();
  const std::size_t first = bitmap.top_down ? box.first[1] : bitmap.height() - box.end(1);
  const std::string rows =
      runs ? unpack_runs(bitmap).substr(first * pitch)
           : bitmap.data->text(bitmap.offset + first * pitch, box.size[1] * pitch);
  if (rows.size() < box.size[1] * pitch) throw bitmap.damage();
  const std::size_t channels = (bits + 7) / 8;
  const std::size_t count = box.size[0] * channels;
  Image::Voxels voxels = zeros(PixelType::uint8, box.size[1] * count);
  for (std::size_t y = 0; y < box.size[1]; ++y) {
    const auto row = std::span(rows).subspan((bitmap.top_down ? y : box.size[1] - 1 - y) * pitch);
    char* into = &bytes_of(voxels)[y * count];
    if (bits >= 8) std::copy_n(&row[box.first[0] * channels], count, into);
    for (std::size_t x = 0; bits < 8 && x < count; ++x)
      into[x] = static_cast<char>(packed_value(row, box.first[0] + x, bits));
  }
  merge_grey_channels(voxels, channels, bitmap.data->file());
  apply_palette(bitmap.palette, bitmap.header.palette, voxels);
  return voxels;
}

void read_bmp_palette(const BinaryHeader& fields, Bitmap& bitmap) {
  const std::size_t all = std::size_t{1} << bitmap.bits;
  const std::size_t used = fields.at<std::uint32_t>(46);
  const std::size_t count = used == 0 ? all : std::min(used, all);
  const BinaryHeader table(*bitmap.data, 14 + std::size_t{fields.at<std::uint32_t>(14)}, 4 * count);
  for (std::size_t i = 0; i < count; ++i) bitmap.palette.push_back(table.at<Colour>(4 * i));
  judge_palette(bitmap.palette, PaletteUse::greys, bitmap.header);
}

}  // namespace

ImageSource open_bmp(const Path& file) {
  Bitmap bitmap{stored_bytes(file)};
  const BinaryHeader fields(*bitmap.data, 0, 54);
  if (fields.text_at(0, 2) != "BM" || fields.at<std::uint32_t>(14) < 40)
    throw InputError("{}: is no Windows bitmap, or its header is damaged", file.string());
  bitmap.offset = fields.at<std::uint32_t>(10);
  const long height = fields.at<std::int32_t>(22);
  bitmap.top_down = height < 0;
  bitmap.header.size = {fields.at<std::uint32_t>(18), static_cast<std::size_t>(std::abs(height)),
                        1};
  bitmap.bits = fields.at<std::uint16_t>(28);
  bitmap.compression = fields.at<BmpCompression>(30);
  require_size(file, bitmap.header);

  const std::size_t bits = bitmap.bits;
  const bool plain = bitmap.compression == BmpCompression::none ||
                     (bitmap.compression == BmpCompression::bit_fields && bits == 32);
  const bool known_depth =
      bits == 4 || bits == 8 || (plain && (bits == 1 || bits == 24 || bits == 32));
  if (!known_depth || !(plain || bitmap.has_runs())) {
    throw InputError("{}: a bitmap of {} bits with compression {} is not supported", file.string(),
                     bits, static_cast<std::uint32_t>(bitmap.compression));
  }
  if (bits <= 8) read_bmp_palette(fields, bitmap);
  require_plausible(file, static_cast<double>(promised_bytes(bitmap.header)));
  if (plain && bitmap.offset + bitmap.pitch() * bitmap.height() > bitmap.data->length(0))
    throw bitmap.damage();
  return {bitmap.header, [bitmap](const VoxelBox& box) { return read_bitmap(bitmap, box); }};
}

}  // namespace voxfit::images
