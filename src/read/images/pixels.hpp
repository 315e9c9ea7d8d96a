// Plain arrays of pixels: raw files, and what the readers of all formats share. A function that
// refuses something throws an InputError that names `file`.
#pragma once

#include <span>

#include "src/read/images/image.hpp"

namespace voxfit::images {

using Path = std::filesystem::path;

/// Refuses more voxels along an axis, or more channels, than voxfit can use.
void require_size(const Path& file, const Image::Size& size, std::size_t channels);

/// An image of zeros, without geometry. Refuses one that is too large before it allocates.
Image blank_image(const Path& file, const Image::Size& size, PixelType type,
                  std::size_t channels = 1);

/// An empty vector of the given type.
Image::Voxels no_voxels(PixelType type);

PixelType type_of(const Image& image);
std::size_t bytes_of(PixelType type);
std::span<char> bytes_of(Image& image);

/// Fills the image from the file's bytes after `offset`.
void read_pixels(const Path& file, std::size_t offset, bool big_endian, Image& image);

/// A file without a header, whose length must match the layout.
Image read_raw(const Path& file, const RawLayout& layout);

/// Makes one channel of a grey picture that was saved in colour, and drops its opacity. Returns
/// false, and does nothing, where it has real colours.
bool merge_grey_channels(Image& image);

/// Copies a picture from `file` to the volume's slice z.
void put_slice(Image& volume, std::size_t z, Image slice, const Path& file);

}  // namespace voxfit::images
