// The connected components of a solid, whose voxels are joined by faces. Each is a rigid body when
// unstrained.
#pragma once

#include "fem/mesh/mesh.hpp"

namespace voxfit::fem {

struct Components {
  std::vector<Id> of_element;
  std::vector<Index> sizes;
};

/// Where ranks pass their shares, the components and their sizes are those of the whole.
Components find_components(const Solid& solid, const Communicator& comm = {});

/// Removes the elements of every component that is not `kept`.
void keep_components(Solid& solid, const Components& components, const std::vector<bool>& kept);

}  // namespace voxfit::fem
