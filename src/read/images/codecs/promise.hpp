// Holds the size that a header declares against its file, before memory is allocated for it.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// The voxels that a header describes.
struct Promise {
  Image::Size size;
  double voxel_bytes;

  double bytes() const {
    return voxel_bytes * static_cast<double>(size[0]) * static_cast<double>(size[1]) *
           static_cast<double>(size[2]);
  }
};

/// Refuses data that are shorter than promised, or longer by a layer of voxels. ITK would fill up
/// the first without a word, and read the second with its rows out of step.
void require_length(const Path& file, double data_bytes, const Promise& promise);

/// For data that may be compressed: refuses what no compression could hold.
void require_plausible(const Path& file, const Promise& promise);

}  // namespace voxfit::images
