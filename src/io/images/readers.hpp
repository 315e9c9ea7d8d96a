// A reader for each family of formats, and what they share. All throw InputError.
#pragma once

#include <span>

#include "src/io/image.hpp"

namespace voxfit::images {

using Path = std::filesystem::path;

/// MetaImage, NIfTI, NRRD, MRC, PNG and BMP.
bool is_for_itk(const Path& file);
Image read_with_itk(const Path& file, HeaderUse use = {});

Image read_tiff(const Path& file);
Image read_parosol(const Path& file);
Image read_raw(const Path& file, const RawLayout& layout);

bool is_dicom(const Path& file);
/// The files of one series, in any order.
Image read_dicom(const std::vector<Path>& files);

/// Numbered pictures or a DICOM series: all in a folder, or those that a name with * matches.
Image read_folder(const Path& folder_or_pattern);

/// In any letter case.
bool ends_in(const Path& file, std::initializer_list<const char*> endings);

/// Refuses a size past the limits.
void require_size(const Path& file, const Image::Size& size, std::size_t channels);

/// Zeros, without geometry. Refuses a size past the limits before it allocates.
Image blank_image(const Path& file, const Image::Size& size, PixelType type,
                  std::size_t channels = 1);

PixelType type_of(const Image& image);
std::size_t bytes_of(PixelType type);
std::span<char> bytes_of(Image& image);

/// Fills the image from the file's bytes after `offset`.
void read_pixels(const Path& file, std::size_t offset, bool big_endian, Image& image);

/// Makes one channel of a grey picture that was saved in colour, and drops its opacity. Returns
/// false, and does nothing, where it has real colours.
bool merge_grey_channels(Image& image);

/// Copies a picture from `file` to the volume's slice z.
void put_slice(Image& volume, std::size_t z, Image slice, const Path& file);

}  // namespace voxfit::images
