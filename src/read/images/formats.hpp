// Tells an image's format from its file, and which codec reads that format.
#pragma once

#include <optional>

#include "src/read/images/built_in_codecs.hpp"
#include "src/read/images/pixels.hpp"

namespace voxfit::images {

enum class Format { meta_image, nifti, nrrd, mrc, png, bmp, tiff, parosol };

/// Ignores the program's locale: in a Turkish one, the lower case of "TIF" is not "tif".
std::string lower_case(std::string name);

/// Whether the file's name has one of the endings, in any letter case.
bool ends_in(const Path& file, std::initializer_list<const char*> endings);

/// The format that the file's name tells, if any.
std::optional<Format> format_of(const Path& file);
/// The codec for the format that the file's name tells, if any.
std::optional<Codec> codec_for(const Path& file);

/// Whether the name is that of a format for single slices: TIFF, PNG or BMP.
bool is_picture(const Path& file);

/// DICOM files often have no extension, so this looks at the file's first bytes too.
bool is_dicom(const Path& file);

}  // namespace voxfit::images
