// Finding the element that holds a point, and the displacement there.
#pragma once

#include <Eigen/Core>

#include "fem/mesh/boundary.hpp"

namespace voxfit::fem {

/// How far beyond the voxels a point may still be of the specimen, in voxels along each axis. A
/// voxel is void where its centre is, so a smooth surface runs anywhere short of that centre.
inline constexpr double staircase_reach = 0.49;

/// A point of the solid, or near it.
struct Location {
  Id element;
  Point local;  ///< from 0 to 1 across the element, and beyond that where it is extrapolated

  /// The weight of a corner there.
  double weight(Index corner) const {
    const auto along = [&](Index axis) {
      return (corner & kernels::bit(axis)) != 0 ? local[axis] : 1 - local[axis];
    };
    return along(0) * along(1) * along(2);
  }
};

Point position(const Solid& solid, const Location& location);

/// Nothing for a point further than `inside_tolerance` from every solid voxel.
std::optional<Location> locate(const Solid& solid, const Point& point);
/// Extrapolates from the nearest element. Nothing for a point beyond `staircase_reach`.
std::optional<Location> locate_near(const Solid& solid, const Point& point);
/// The elements in which those two can find any of the points, from the shares of all ranks.
Solid solid_around(const Mesh& mesh, const Eigen::Matrix3Xd& points);
/// A point in the coordinates of an element, however far from it.
Location extrapolate(const Solid& solid, Id element, const Point& point);

/// Finds points on the surface that is seen from one side.
class Surface {
 public:
  Surface(const Solid& solid, Side side);

  /// Ignores the point's coordinate along the side's axis.
  std::optional<Location> locate(const Point& point) const;
  std::optional<Location> locate_near(const Point& point) const;

 private:
  /// The element that is seen in the column of a voxel, or no_id.
  Id seen_at(const Triple<long>& voxel) const;
  /// The elements that are seen within a reach of the point, its own first.
  std::vector<Id> seen_near(Point point, double reach) const;
  Location on_face(Location location) const;

  const Solid* solid_;
  Side side_;
  std::vector<Id> visible_;
};

Point interpolate(const Mesh& mesh, const Field& field, const Location& location);

}  // namespace voxfit::fem
