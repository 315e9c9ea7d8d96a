// A TIFF file, and the pixels of its current directory.
#pragma once

#include <tiffio.h>

#include <cstdarg>
#include <memory>

#include "src/base/errors.hpp"
#include "src/read/images/palette.hpp"

namespace voxfit::images {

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

/// How a directory stores its pixels.
struct Page {
  /// Refuses a type or a compression that cannot be read.
  explicit Page(const Tiff& tiff);
  bool operator==(const Page&) const = default;

  Image::Size size;  ///< with more than one slice in a volumetric file
  std::size_t samples;
  std::size_t bits;
  bool in_planes;  ///< whether each of several samples has strips of its own
  bool is_half;    ///< of precision; the type is then uint16
  PixelType type;
};

/// Decodes only the strips or tiles that the box touches, which has one slice. The planes of
/// samples count as slices.
Image::Voxels read_page(const Tiff& tiff, const VoxelBox& box);

/// Empty where the current directory has none.
std::vector<Colour> palette_of(const Tiff& tiff);

}  // namespace voxfit::images
