// Necks and struts that are thinner than a voxel.
//
// They never reach the level of a thick strut's surface, so a threshold would cut them, although
// they carry load. Where two cones just touch, the blurred level is their share of the full angle,
// which is about 0.3 and not a half. So the solid takes its connections from that level, and its
// thickness from the threshold.
#pragma once

#include "src/surface/volume.hpp"

namespace voxfit::surface {

/// Peels the solid from that level upwards, but never so as to part it. Each voxel gets the level
/// at which it could go, so every threshold leaves the same connections.
Volume with_necks(Volume shares);

}  // namespace voxfit::surface
