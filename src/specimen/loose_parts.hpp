// The connected components of a solid that carry no load.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// Keeps those that `image.parts` asks for, and returns the others.
std::vector<RemovedPart> remove_loose_parts(const Case& spec, const Frame& frame, fem::Solid& solid,
                                            const fem::Communicator& comm);

/// Removes the parts that are far smaller than the largest, and returns them.
std::vector<RemovedPart> remove_specks(fem::Solid& solid, const fem::Communicator& comm);

}  // namespace voxfit
