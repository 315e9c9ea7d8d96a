// Voxels that follow each other in a file, row by row, as most formats store them.
#pragma once

#include "src/read/images/bytes.hpp"

namespace voxfit::images {

struct FlatLayout {
  std::size_t offset = 0;  ///< of the first voxel
  bool big_endian = false;
  bool ends_file = true;  ///< or else anything may follow the last voxel
};

/// Throws InputError where the data are shorter than the header promises, or longer by a layer of
/// voxels. Large compressed data are held to that only once their last slice is read.
ImageSource open_flat(ImageHeader header, const SharedBytes& data, const FlatLayout& layout);

/// Only that check, and at once.
void require_length(const ImageFacts& header, Bytes& data, const FlatLayout& layout);

}  // namespace voxfit::images
