// The ways to read a scan, among which read_image chooses. All throw InputError.
#pragma once

#include "src/io/images/codec_process.hpp"
#include "src/io/images/formats.hpp"
#include "src/io/images/pixels.hpp"

namespace voxfit::images {

/// Numbered pictures or a DICOM series: all in a folder, or those that a name with * matches.
Image read_folder(const Path& folder_or_pattern);

}  // namespace voxfit::images
