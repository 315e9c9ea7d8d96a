// Tells an image's format from its file, and reads the words that all formats share.
#pragma once

#include <optional>

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

enum class Format { meta_image, nifti, nrrd, mrc, aim, isq, png, bmp, tiff, parosol };

/// Ignores the program's locale: in a Turkish one, the lower case of "TIF" is not "tif".
std::string lower_case(std::string name);

/// Whether the file's name has one of the endings, in any letter case. The version that Scanco's
/// computers add to a name, as in "C0001.AIM;1", does not count.
bool ends_in(const Path& file, std::initializer_list<const char*> endings);

/// The format that the file's name tells, if any.
std::optional<Format> format_of(const Path& file);

/// Whether the name is that of a format for single slices: TIFF, PNG or BMP.
bool is_picture(const Path& file);

/// The runs of digits in a file's name, by which slices are in order.
std::vector<double> numbers_in(const Path& file);

/// The millimetres in a unit of length, under any of the names that headers give it.
std::optional<double> millimetres_in(const std::string& unit);

/// DICOM files often have no extension, so this looks at the file's first bytes too.
bool is_dicom(const Path& file);

}  // namespace voxfit::images
