// The three ways in which an AIM file packs a segmentation.
#pragma once

#include "src/read/images/bytes.hpp"

namespace voxfit::images {

/// The voxels that a section of runs unpacks to. After its length, in a `wide` integer or a narrow
/// one, it holds pairs of a value and a count. A `binary` one holds two values and then counts of
/// each in turn.
SharedBytes aim_runs(Bytes& data, std::size_t offset, std::size_t length, bool wide, bool binary);

/// A byte for each 2 x 2 x 2 voxels, and then the value of those whose bits are set.
ImageSource open_bit_cubes(const ImageHeader& header, const SharedBytes& data, std::size_t offset);

}  // namespace voxfit::images
