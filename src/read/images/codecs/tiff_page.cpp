#include "src/read/images/codecs/tiff_page.hpp"

#include <cstring>
#include <map>

#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

PixelType sample_type(const Tiff& tiff, std::size_t bits) {
  using enum PixelType;
  using Key = std::pair<int, std::size_t>;
  static const std::map<Key, PixelType> types{
      {{SAMPLEFORMAT_INT, 8}, int8},       {{SAMPLEFORMAT_INT, 16}, int16},
      {{SAMPLEFORMAT_UINT, 32}, uint32},   {{SAMPLEFORMAT_INT, 32}, int32},
      {{SAMPLEFORMAT_UINT, 64}, uint64},   {{SAMPLEFORMAT_INT, 64}, int64},
      {{SAMPLEFORMAT_IEEEFP, 16}, uint16}, {{SAMPLEFORMAT_IEEEFP, 32}, float32},
      {{SAMPLEFORMAT_IEEEFP, 64}, float64}};
  const Key key{tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT), bits};
  if (key.first == SAMPLEFORMAT_UINT && bits >= 1 && bits <= 16) return bits <= 8 ? uint8 : uint16;
  if (types.contains(key)) return types.at(key);
  throw InputError("{}: its pixel type of {} bits is not supported", tiff.file().string(), bits);
}

/// A strip counts as a tile that is as wide as the picture.
class Tiles {
 public:
  Tiles(const Tiff& tiff, const Page& page)
      : tiff_(&tiff),
        tiled_(TIFFIsTiled(tiff.get()) != 0),
        size_{tiled_ ? tiff.tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : page.size[0],
              tiff.tag<std::uint32_t>(tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP),
              tiled_ ? tiff.tag<std::uint32_t>(TIFFTAG_TILEDEPTH) : 1},
        pitch_(tiled_ ? TIFFTileRowSize(tiff.get()) : TIFFScanlineSize(tiff.get())) {
    if (!tiled_) size_[1] = std::min(size_[1], page.size[1]);
    tiff.require(std::ranges::min(size_) > 0 &&
                 8 * pitch_ >= size_[0] * (page.in_planes ? 1 : page.samples) * page.bits);
    require_plausible(tiff.file(), static_cast<double>(pitch_) * static_cast<double>(size_[1]) *
                                       static_cast<double>(size_[2]));
  }

  /// The tile that holds a pixel.
  VoxelBox around(long x, long y, long z) const {
    const auto start = [&](long index, std::size_t axis) {
      return index - index % static_cast<long>(size_[axis]);
    };
    return {{start(x, 0), start(y, 1), start(z, 2)}, size_};
  }

  /// Decodes a tile as far as the last row of a part of it.
  void decode(const VoxelBox& tile, const VoxelBox& part, std::uint16_t plane) {
    if (size_[2] > 1) return decode_deep(tile);
    bytes_.resize(start_of(tile, part.end(1), part.first[2]));
    const auto [x, y, z] = tile.first;
    TIFF* const tiff = tiff_->get();
    const tmsize_t length = std::ssize(bytes_);
    tiff_->require((tiled_ ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, z, plane),
                                                 bytes_.data(), length)
                           : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane),
                                                  bytes_.data(), length)) == length);
  }

  std::span<const char> row(const VoxelBox& tile, long y, long z) const {
    return std::span(bytes_).subspan(start_of(tile, y, z), pitch_);
  }

 private:
  /// TIFFReadEncodedTile would stop after a tile's first slice.
  void decode_deep(const VoxelBox& tile) {
    TIFF* const tiff = tiff_->get();
    const auto [x, y, z] = tile.first;
    const std::uint32_t number = TIFFComputeTile(tiff, x, y, z, 0);
    std::vector<char> packed(
        std::min(TIFFGetStrileByteCount(tiff, number), file_size(tiff_->file())));
    bytes_.resize(pitch_ * size_[1] * size_[2]);
    tiff_->require(TIFFReadRawTile(tiff, number, packed.data(), std::ssize(packed)) > 0 &&
                   TIFFReadFromUserBuffer(tiff, number, packed.data(), std::ssize(packed),
                                          bytes_.data(), std::ssize(bytes_)) != 0);
  }

  std::size_t start_of(const VoxelBox& tile, long y, long z) const {
    return ((z - tile.first[2]) * size_[1] + y - tile.first[1]) * pitch_;
  }

  const Tiff* tiff_;
  bool tiled_;
  Image::Size size_;
  std::size_t pitch_;
  std::vector<char> bytes_;
};

/// Copies samples of a row, from `first` on, until `into` is full.
void unpack_row(std::span<const char> row, std::size_t first, const Page& page,
                std::span<char> into) {
  const std::size_t width = bytes_of(page.type);
  if (page.bits == 8 * width) {
    std::memcpy(into.data(), &row[first * width], into.size());
    return;
  }
  for (std::size_t i = 0; i < into.size() / width; ++i) {
    const unsigned value = packed_value(row, first + i, page.bits);
    std::memcpy(&into[i * width], &value, width);
  }
}

}  // namespace

Page::Page(const Tiff& tiff)
    : size{tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
           tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
           tiff.tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH)},
      samples(tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
      bits(tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
      in_planes(samples > 1 &&
                tiff.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) != PLANARCONFIG_CONTIG),
      is_half(bits == 16 && tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP),
      type(sample_type(tiff, bits)) {
  require_size(tiff.file(), {.size = size, .channels = samples});
  const auto compression = tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) != 0) return;
  throw InputError(
      "{}: its compression, of number {}, is not one that libtiff reads here; save it with LZW, "
      "Deflate or none",
      tiff.file().string(), compression);
}

Image::Voxels read_page(const Tiff& tiff, const VoxelBox& box) {
  const Page page(tiff);
  if (tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG)
    TIFFSetField(tiff.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  const auto plane = static_cast<std::uint16_t>(page.in_planes ? box.first[2] : 0);
  const VoxelBox wanted = box.at_slice(box.first[2] - plane);
  const long z = wanted.first[2];
  const std::size_t channels = page.in_planes ? 1 : page.samples;
  const std::size_t width = channels * bytes_of(page.type);

  Tiles tiles(tiff, page);
  Image::Voxels voxels = zeros(page.type, wanted.count() * channels);
  for (long top = wanted.first[1]; top < wanted.end(1); top = tiles.around(0, top, z).end(1)) {
    for (long left = wanted.first[0]; left < wanted.end(0);
         left = tiles.around(left, 0, z).end(0)) {
      const VoxelBox tile = tiles.around(left, top, z);
      const VoxelBox part = tile.clipped(wanted);
      tiles.decode(tile, part, plane);
      for (long y = top; y < part.end(1); ++y) {
        unpack_row(
            tiles.row(tile, y, z), (left - tile.first[0]) * channels, page,
            bytes_of(voxels).subspan(wanted.place_of(left, y, z) * width, part.size[0] * width));
      }
    }
  }
  merge_grey_channels(voxels, channels, tiff.file());
  return voxels;
}

std::vector<Colour> palette_of(const Tiff& tiff) {
  const std::uint16_t* red = nullptr;
  const std::uint16_t* green = nullptr;
  const std::uint16_t* blue = nullptr;
  const auto bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  if (bits > 8 || TIFFGetField(tiff.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) return {};
  const auto high = [](std::uint16_t value) { return static_cast<std::uint8_t>(value >> 8); };
  std::vector<Colour> palette(std::size_t{1} << bits);
  for (std::size_t i = 0; i < palette.size(); ++i)
    palette[i] = {high(red[i]), high(green[i]), high(blue[i])};
  return palette;
}

}  // namespace voxfit::images
