// The pieces of a solid whose voxels are joined by faces. Each is a rigid body when unstrained.
#pragma once

#include "fem/mesh.hpp"

namespace voxfit::fem {

struct Parts {
  std::vector<Id> of_element;
  std::vector<Index> sizes;
};

Parts find_parts(const Solid& solid);

/// Removes the elements of every part that is not `kept`.
void keep_parts(Solid& solid, const Parts& parts, const std::vector<bool>& kept);

}  // namespace voxfit::fem
