// The log that Bruker's NRecon writes beside the slices of a SkyScan scan.
#pragma once

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// The log whose name starts the slice's, as "bone_rec.log" does "bone_rec0012.bmp".
std::optional<Path> find_nrecon_log(const Path& slice);

/// Gives the header of a folder the voxel size in its log, if it has one. Where the log describes
/// other pictures, gives it a doubt instead.
void read_nrecon_log(const Path& slice, ImageHeader& header);

}  // namespace voxfit::images
