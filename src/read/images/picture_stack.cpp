#include "src/read/images/picture_stack.hpp"

#include <deque>

#include "kernels/runtime/threads.hpp"
#include "src/base/files.hpp"
#include "src/read/images/codec_process.hpp"
#include "src/read/images/formats.hpp"
#include "src/read/images/parsers.hpp"
#include "src/read/images/promise.hpp"

namespace voxfit::images {
namespace {

/// A further codec is worth its start for each so many bytes.
constexpr std::size_t bytes_a_codec = std::size_t{1} << 25;
constexpr int most_codecs = 8;

Codec codec_of_picture(const Path& file) {
  return format_of(file) == Format::png ? Codec::png : Codec::tiff;
}

/// Opens one slice after another.
class SliceOpener {
 public:
  explicit SliceOpener(const Path& first) {
    if (format_of(first) != Format::bmp) codec_.emplace(codec_of_picture(first));
  }

  /// The source serves until the next call.
  ImageSource open(const Path& file) {
    require_file(file);
    if (!codec_) return open_bmp(file);
    return {codec_->open({file}, Request::open_slice),
            [this](const VoxelBox& box) { return codec_->read(box); }};
  }

 private:
  std::optional<CodecProcess> codec_;
};

void require_like(const ImageHeader& stack, const ImageHeader& slice, const Path& file) {
  if (slice.size != Image::Size{stack.size[0], stack.size[1], 1}) {
    throw InputError("{}: has {} pixels where the first slice has {} x {} x 1", file.string(),
                     fmt::join(slice.size, " x "), stack.size[0], stack.size[1]);
  }
  if (slice.type != stack.type)
    throw InputError("{}: has another pixel type than the first slice", file.string());
  if (slice.palette != stack.palette && slice.palette != PaletteUse::none &&
      stack.palette != PaletteUse::none) {
    throw InputError("{}: has another kind of palette than the first slice; save all without one",
                     file.string());
  }
}

}  // namespace

ImageSource open_picture(const Path& file) {
  return format_of(file) == Format::bmp ? open_bmp(file)
                                        : open_with(codec_of_picture(file), {file});
}

ImageSource open_pictures(const std::vector<Path>& files) {
  const auto openers = std::make_shared<std::deque<SliceOpener>>();
  ImageHeader header = openers->emplace_back(files[0]).open(files[0]).header();
  require_like(header, header, files[0]);
  header.size[2] = files.size();
  require_size(files[0].parent_path(), header);
  while (std::ssize(*openers) < std::min(kernels::host_threads(), most_codecs) &&
         openers->size() < promised_bytes(header) / bytes_a_codec)
    openers->emplace_back(files[0]);

  return {header, [=](const VoxelBox& box) {
            Image::Voxels voxels = zeros(header.type, box.count());
            const std::span<char> bytes = bytes_of(voxels);
            kernels::in_parallel(openers->size(), [&](std::size_t own) {
              for (std::size_t z = own; z < box.size[2]; z += openers->size()) {
                const Path& file = files[box.first[2] + z];
                const ImageSource slice = (*openers)[own].open(file);
                require_like(header, slice.header(), file);
                const Image::Voxels pixels = slice.read(box.at_slice(0));
                std::ranges::copy(bytes_of(pixels), &bytes[z * (bytes.size() / box.size[2])]);
              }
            });
            return voxels;
          }};
}

}  // namespace voxfit::images
