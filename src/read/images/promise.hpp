// Holds the size that a header declares against its file, before memory is allocated for it. Each
// refusal is an InputError that names the file.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// Refuses more voxels along an axis, or more channels, than voxfit can use.
void require_size(const Path& file, const ImageFacts& header);

/// The bytes of all voxels, for a header of an allowed size.
std::size_t promised_bytes(const ImageFacts& header);

/// For data that may be compressed: refuses what no compression could fit into the file.
void require_plausible(const Path& file, double promised);

/// For an image that cannot be read in parts: refuses one that is larger than the memory.
void require_room(const Path& file, const ImageFacts& header);

}  // namespace voxfit::images
