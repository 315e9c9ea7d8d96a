// The formats that are a header of fixed fields and then plain voxels. No library that both Debian
// and conda-forge have reads these in parts. Each function throws InputError.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// NIfTI-1 or NIfTI-2 in one file, with or without gzip.
ImageSource open_nifti(const Path& file);

ImageSource open_mrc(const Path& file);

/// Scanco's formats, with their values as stored.
ImageSource open_aim(const Path& file);
ImageSource open_isq(const Path& file);

ImageSource open_bmp(const Path& file);

}  // namespace voxfit::images
