// Folders of slices: which files belong to the scan, and in which order.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// Numbered pictures or a DICOM series: all in a folder, or those that a name with * matches.
ImageSource open_folder(const Path& folder_or_pattern);

}  // namespace voxfit::images
