// The ways to read a scan, among which read_image chooses. All throw InputError.
#pragma once

#include "src/read/images/codec_process.hpp"
#include "src/read/images/formats.hpp"
#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// Numbered pictures or a DICOM series: all in a folder, or those that a name with * matches.
Image read_folder(const Path& folder_or_pattern);

}  // namespace voxfit::images
