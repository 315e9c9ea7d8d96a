// TIFF, through libtiff: ITK's reader lacks 32-bit integers, ImageJ's large stacks and their scale.
#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstring>
#include <map>
#include <memory>

#include "src/base/errors.hpp"
#include "src/read/images/codecs/promise.hpp"
#include "src/read/images/codecs/serve.hpp"

namespace voxfit::images {
namespace {

class Tiff {
 public:
  explicit Tiff(Path file) : file_(std::move(file)) {
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, remember, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options, remember, &warning_);
    tiff_.reset(TIFFOpenExt(file_.c_str(), "rm", options));
    TIFFOpenOptionsFree(options);
    require(tiff_ != nullptr);
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;
  ~Tiff() = default;

  TIFF* get() const { return tiff_.get(); }
  const Path& file() const { return file_; }

  void require(bool success) const {
    if (success && error_.empty()) return;
    throw InputError("{}: the image is cut off or damaged ({})", file_.string(),
                     error_.empty() ? warning_ : error_);
  }

  /// A tag's value, or zero where it is absent and has no default.
  template <class T>
  T tag(std::uint32_t number) const {
    T value{};
    TIFFGetFieldDefaulted(get(), number, &value);
    return value;
  }

 private:
  static int remember(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                      va_list arguments) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    *static_cast<std::string*>(message) = text.data();
    return 1;
  }

  Path file_;
  std::string error_;
  std::string warning_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

PixelType sample_type(const Tiff& tiff) {
  using Key = std::pair<int, int>;
  const std::map<Key, PixelType> types{{{SAMPLEFORMAT_UINT, 1}, PixelType::uint8},
                                       {{SAMPLEFORMAT_UINT, 8}, PixelType::uint8},
                                       {{SAMPLEFORMAT_INT, 8}, PixelType::int8},
                                       {{SAMPLEFORMAT_UINT, 16}, PixelType::uint16},
                                       {{SAMPLEFORMAT_INT, 16}, PixelType::int16},
                                       {{SAMPLEFORMAT_UINT, 32}, PixelType::uint32},
                                       {{SAMPLEFORMAT_INT, 32}, PixelType::int32},
                                       {{SAMPLEFORMAT_UINT, 64}, PixelType::uint64},
                                       {{SAMPLEFORMAT_INT, 64}, PixelType::int64},
                                       {{SAMPLEFORMAT_IEEEFP, 32}, PixelType::float32},
                                       {{SAMPLEFORMAT_IEEEFP, 64}, PixelType::float64}};
  const Key key{tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT),
                tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)};
  if (!types.contains(key)) {
    throw InputError("{}: its pixel type of {} bits is not supported", tiff.file().string(),
                     key.second);
  }
  return types.at(key);
}

/// The picture of the current directory. A strip is read as a tile that is as wide as the picture.
Image read_page(const Tiff& tiff) {
  const std::size_t width = tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  const std::size_t height = tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  const std::size_t channels = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  if (channels > 1 && tiff.tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) != PLANARCONFIG_CONTIG) {
    throw InputError("{}: has {} colour planes, and a scan needs grey values", tiff.file().string(),
                     channels);
  }
  require_plausible(tiff.file(), {{width, height, 1}, static_cast<double>(channels)});
  Image page = blank_image(tiff.file(), {width, height, 1}, sample_type(tiff), channels);
  const std::size_t pixel = channels * bytes_of(type_of(page));
  const bool bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) == 1;
  const bool tiled = TIFFIsTiled(tiff.get()) != 0;
  const std::size_t across = tiled ? tiff.tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : width;
  const std::size_t down =
      tiff.tag<std::uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const tmsize_t row_bytes = tiled ? TIFFTileRowSize(tiff.get()) : TIFFScanlineSize(tiff.get());
  const tmsize_t tile_bytes = tiled ? TIFFTileSize(tiff.get()) : TIFFStripSize(tiff.get());
  tiff.require(across > 0 && down > 0 && tile_bytes > 0 && tile_bytes < (tmsize_t{1} << 35) &&
               static_cast<std::size_t>(row_bytes) * (bits ? 8 : 1) >= across * pixel);
  require_plausible(tiff.file(), {{1, 1, 1}, static_cast<double>(tile_bytes)});
  std::vector<char> tile(tile_bytes);

  const std::size_t columns = (width + across - 1) / across;
  for (std::uint32_t number = 0; number / columns * down < height; ++number) {
    const std::size_t left = number % columns * across;
    const std::size_t top = number / columns * down;
    const std::size_t rows = std::min(down, height - top);
    const auto decode = tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    tiff.require(decode(tiff.get(), number, tile.data(), tile_bytes) >=
                 static_cast<tmsize_t>(rows) * row_bytes);
    for (std::size_t row = 0; row < rows; ++row) {
      const char* from = &tile[row * row_bytes];
      const auto to = bytes_of(page).subspan(((top + row) * width + left) * pixel,
                                             std::min(across, width - left) * pixel);
      if (!bits) std::memcpy(to.data(), from, to.size());
      for (std::size_t x = 0; bits && x < to.size(); ++x)
        to[x] = static_cast<char>(from[x / 8] >> (7 - x % 8) & 1);
    }
  }
  merge_grey_channels(page);
  return page;
}

/// The first directory's description, where ImageJ and OME say what the pages are.
class Description {
 public:
  explicit Description(const Tiff& tiff) {
    if (const char* text = tiff.tag<const char*>(TIFFTAG_IMAGEDESCRIPTION)) text_ = text;
  }

  std::size_t slices() const {
    return static_cast<std::size_t>(std::clamp(number("\nimages="), 0.0, 1e9));
  }

  bool has_several_volumes() const {
    return number("\nchannels=") > 1 || (number("\nframes=") > 1 && number("\nslices=") > 1) ||
           number(" SizeC=\"") > 1 || (number(" SizeT=\"") > 1 && number(" SizeZ=\"") > 1);
  }

  /// ImageJ stores signed 16-bit values unsigned, with a calibration that shifts them back.
  bool shifts_signed() const { return number("\nc0=") == -32768 && number("\nc1=") == 1; }

  /// The voxel size, where ImageJ gives all three edges and their unit. The resolution tags alone
  /// are not believed, since other programs fill them with 72 dots an inch.
  std::optional<Image::Vector> spacing(const Tiff& tiff) const {
    const std::map<std::string, double> units{
        {"nm", 1e-6},      {"um", 1e-3}, {"micron", 1e-3}, {"microns", 1e-3}, {"\\u00B5m", 1e-3},
        {"\u00B5m", 1e-3}, {"mm", 1},    {"cm", 10},       {"m", 1e3}};
    const auto unit = units.find(after("\nunit="));
    const double x = tiff.tag<float>(TIFFTAG_XRESOLUTION);
    const double y = tiff.tag<float>(TIFFTAG_YRESOLUTION);
    const double z = number("\nspacing=");
    const bool one_unit = after("\nyunit=").empty() && after("\nzunit=").empty();
    if (unit == units.end() || !one_unit || !(x > 0 && y > 0 && z > 0)) return std::nullopt;
    return Image::Vector{unit->second / x, unit->second / y, unit->second * z};
  }

 private:
  std::string after(const std::string& key) const {
    const std::size_t found = text_.find(key);
    if (found == std::string::npos) return {};
    const std::size_t start = found + key.size();
    return text_.substr(start, text_.find('\n', start) - start);
  }
  double number(const std::string& key) const { return std::strtod(after(key).c_str(), nullptr); }

  std::string text_;
};

/// The offset of each directory that is not a thumbnail.
std::vector<toff_t> find_pages(const Tiff& tiff) {
  std::vector<toff_t> pages;
  do {
    if ((tiff.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) {
      pages.push_back(TIFFCurrentDirOffset(tiff.get()));
    }
  } while (TIFFReadDirectory(tiff.get()) != 0);
  tiff.require(!pages.empty());
  return pages;
}

Image read_stack(const Tiff& tiff, const Description& description) {
  const Path& file = tiff.file();
  if (description.has_several_volumes()) {
    throw InputError("{}: holds several channels or times; save the scan as a stack of its own",
                     file.string());
  }
  const auto spacing = description.spacing(tiff);
  const std::vector<toff_t> pages = find_pages(tiff);
  const auto page = [&](std::size_t z) {
    tiff.require(TIFFSetSubDirectory(tiff.get(), pages[z]) != 0);
    return read_page(tiff);
  };
  Image first = page(0);
  const std::size_t slices = std::max(pages.size(), description.slices());
  require_plausible(file, {{first.size[0], first.size[1], slices}, 1});
  Image volume = blank_image(file, {first.size[0], first.size[1], slices}, type_of(first));
  volume.spacing = spacing;
  if (slices == pages.size()) {
    put_slice(volume, 0, std::move(first), file);
    for (std::size_t z = 1; z < slices; ++z) put_slice(volume, z, page(z), file);
    return volume;
  }
  // ImageJ gives a large stack one directory, and stores the other slices after the first.
  if (pages.size() > 1 || tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
      TIFFIsTiled(tiff.get()) != 0 ||
      TIFFScanlineSize(tiff.get()) * first.size[1] != bytes_of(first).size()) {
    throw InputError("{}: declares {} slices, and holds {}", file.string(), slices, pages.size());
  }
  read_pixels(file, TIFFGetStrileOffset(tiff.get(), 0), TIFFIsBigEndian(tiff.get()) != 0, volume);
  return volume;
}

}  // namespace

Image answer(const Request& request) {
  const Tiff tiff(request.files.at(0));
  const Description description(tiff);
  Image volume = read_stack(tiff, description);
  const auto* stored = std::get_if<std::vector<std::uint16_t>>(&volume.voxels);
  if (stored == nullptr || !description.shifts_signed()) return volume;
  std::vector<std::int16_t> shifted(stored->size());
  std::ranges::transform(*stored, shifted.begin(),
                         [](int value) { return static_cast<std::int16_t>(value - 32768); });
  volume.voxels = std::move(shifted);
  return volume;
}

}  // namespace voxfit::images
