// PNG, through libpng, which unpacks no more rows than are asked for.
#include <png.h>

#include <cstring>
#include <memory>

#include "src/read/images/codecs/serve.hpp"
#include "src/read/images/palette.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

/// A file whose header has been read. Its rows can be read once.
class Png {
 public:
  explicit Png(Path file)
      : file_(std::move(file)), stream_(std::fopen(file_.c_str(), "rb"), std::fclose) {
    if (!stream_)
      throw std::system_error(errno, std::generic_category(), "cannot read " + file_.string());
    if (state_.info == nullptr) throw std::bad_alloc();
    png_set_error_fn(state_.png, &file_, refuse, nullptr);
    png_init_io(state_.png, stream_.get());
    png_read_info(state_.png, state_.info);
    read_header();
  }

  const ImageHeader& header() const { return header_; }

  Image::Voxels read(const VoxelBox& box) const {
    // The rows of an interlaced picture come in seven passes.
    const VoxelBox held = passes_ > 1
                              ? VoxelBox{{}, header_.size}
                              : VoxelBox{{0, box.first[1], 0}, {header_.size[0], box.size[1], 1}};
    const std::size_t channels = png_get_channels(state_.png, state_.info);
    const std::size_t pitch = png_get_rowbytes(state_.png, state_.info);
    Image::Voxels rows = zeros(header_.type, held.count() * channels);
    for (int pass = 0; pass < passes_; ++pass) {
      for (long y = 0; y < held.end(1); ++y) {
        char* row = &bytes_of(rows)[std::max(y - held.first[1], 0L) * pitch];
        png_read_row(state_.png, reinterpret_cast<png_bytep>(row), nullptr);
      }
    }
    if (held.end(1) == static_cast<long>(header_.size[1])) png_read_end(state_.png, nullptr);
    Image::Voxels voxels = reframed(rows, held, box);
    merge_grey_channels(voxels, channels, file_);
    apply_palette(palette_, header_.palette, voxels);
    return voxels;
  }

 private:
  struct State {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);

    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { png_destroy_read_struct(&png, &info, nullptr); }
  };

  [[noreturn]] static void refuse(png_structp png, png_const_charp message) {
    throw InputError("{}: the image is cut off or damaged ({})",
                     static_cast<const Path*>(png_get_error_ptr(png))->string(), message);
  }

  void read_header() {
    auto& [png, info] = state_;
    header_.size = {png_get_image_width(png, info), png_get_image_height(png, info), 1};
    header_.type = png_get_bit_depth(png, info) == 16 ? PixelType::uint16 : PixelType::uint8;
    require_size(file_, header_);
    require_plausible(file_, static_cast<double>(promised_bytes(header_)));
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
      png_colorp colours = nullptr;
      int count = 0;
      png_get_PLTE(png, info, &colours, &count);
      for (const png_color& colour : std::span(colours, count))
        palette_.push_back({colour.red, colour.green, colour.blue});
      judge_palette(palette_, PaletteUse::greys, header_);
      png_set_packing(png);
    } else if (png_get_bit_depth(png, info) < 8) {
      png_set_expand_gray_1_2_4_to_8(png);
    }
    png_set_swap(png);
    passes_ = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  }

  Path file_;
  std::unique_ptr<FILE, int (*)(FILE*)> stream_;
  State state_;
  ImageHeader header_;
  std::vector<Colour> palette_;
  int passes_ = 1;
};

}  // namespace

ImageSource open_files(const std::vector<Path>& files, bool /*as_slice*/) {
  const Path& file = files.at(0);
  return {Png(file).header(), [file](const VoxelBox& box) { return Png(file).read(box); }};
}

}  // namespace voxfit::images
