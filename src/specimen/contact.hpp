// Where an end of the specimen touches a platen that the scan does not show: depth = "auto".
//
// A sawn end is a plane, which may be tilted against the voxels. It shows as a band in which much
// of the surface that is seen from that side lies. An end without one is rough, and is held down to
// its first whole cross-section.
#pragma once

#include "fem/mesh/boundary.hpp"
#include "src/base/types.hpp"

namespace voxfit {

struct Contact {
  std::vector<fem::Cell> voxels;  ///< whose faces on that side are held
  Index depth = 0;                ///< of the deepest, in layers from the outermost
  Index play = 0;  ///< the layers, counted across its own plane, by which the contact is uneven
};

/// All ranks call it with their shares.
Contact find_contact(const fem::Solid& solid, const fem::Communicator& comm, fem::Side side);

}  // namespace voxfit
