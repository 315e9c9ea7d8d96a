// A solid of which each rank has a share, parted from the others by planes of voxels. A share may
// be empty. All ranks call each of these functions together.
#pragma once

#include <functional>

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

/// Some of a solid's elements, by their sorted numbers. They keep the box, and so the positions.
Solid select(const Solid& solid, std::span<const Id> elements);

/// Gives every rank all shares, as one solid.
Solid gathered(Solid share, const Communicator& comm);

/// Sends group r of its elements to rank r, and returns what the ranks have sent here.
Solid dealt(const Solid& share, const Groups& groups, const Communicator& comm);

/// A face that an element has in common with one of another rank.
struct Join {
  Id element;
  Side side;
  std::uint64_t beyond;  ///< the other element's value
};

std::vector<Join> find_joins(const Solid& share, const Communicator& comm,
                             const std::function<std::uint64_t(Id element)>& value_of);

}  // namespace voxfit::fem
