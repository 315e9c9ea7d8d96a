// Finding the element that holds a point, and the displacement there.
#pragma once

#include "fem/mesh/boundary.hpp"

namespace voxfit::fem {

/// A point of the solid.
struct Location {
  Id element;
  Point local;  ///< from 0 to 1 across the element

  /// The weight of a corner there.
  double weight(Index corner) const;
};

Point position(const Solid& solid, const Location& location);

/// Nothing for a point further than `inside_tolerance` from every solid voxel.
std::optional<Location> locate(const Solid& solid, const Point& point);

/// Finds points on the surface that is seen from one side.
class Surface {
 public:
  Surface(const Solid& solid, Side side);

  /// Ignores the point's coordinate along the side's axis.
  std::optional<Location> locate(const Point& point) const;

 private:
  const Solid* solid_;
  Side side_;
  std::vector<Id> visible_;
};

Point interpolate(const Mesh& mesh, const Field& field, const Location& location);

}  // namespace voxfit::fem
