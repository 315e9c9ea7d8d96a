// TIFF, PNG and BMP pictures, alone or as the slices of a scan.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

ImageSource open_picture(const Path& file);

/// The files are of one format. All but the first are opened only when a box reaches them.
ImageSource open_pictures(const std::vector<Path>& files);

}  // namespace voxfit::images
