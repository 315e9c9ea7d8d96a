// From the numbers in a measurement's file to points and displacements on the mesh.
#pragma once

#include <memory>

#include "fem/mesh/location.hpp"
#include "src/specimen/regions.hpp"

namespace voxfit {

/// The rows that did not fail, in the mesh's frame and in mm.
struct Cloud {
  std::vector<Index> components;  ///< those of ux, uy and uz that the table has
  Eigen::Matrix3Xd directions;    ///< of those components; orthonormal
  Eigen::Matrix3Xd positions;
  Eigen::MatrixXd values;  ///< a row for each component
  /// Where the points lie on a surface, whatever their coordinate along its axis.
  std::optional<fem::Side> surface;

  Index size() const { return positions.cols(); }
  /// Whether the components tell the displacement along this axis of the mesh.
  bool covers(Index axis) const { return directions.row(axis).norm() > 1 - 1e-6; }
  /// Turns values to the same components of physical space. Where those span another plane, the
  /// values stay along the measurement's axes.
  Eigen::MatrixXd to_physical(const Frame& frame) const;
  Cloud subset(const std::vector<Index>& points) const;
  /// As measured in a frame that lies otherwise. The values keep their numbers.
  Cloud moved(const Eigen::Isometry3d& motion) const;
};

/// `table` is what `read_measured` gives. Throws InputError where it lacks needed columns.
Cloud place_points(const MeasuredSpec& spec, const Table& table, const Frame& frame);

/// Finds a cloud's points in the solid, or on its surface.
class Locator {
 public:
  /// Keeps a reference to the solid, which is whole.
  Locator(const fem::Solid& solid, std::optional<fem::Side> surface) : solid_(&solid) {
    if (surface) surface_.emplace(solid, *surface);
  }
  /// All ranks of the mesh call it, and each can then find all of these points.
  Locator(const fem::Mesh& mesh, const Cloud& cloud);

  /// Whose elements the locations name.
  const fem::Solid& solid() const { return *solid_; }

  std::optional<fem::Location> operator()(const Eigen::Vector3d& point) const {
    return surface_ ? surface_->locate(to_point(point)) : locate(*solid_, to_point(point));
  }
  /// For a point that the above misses: extrapolates, if it is just outside.
  std::optional<fem::Location> near(const Eigen::Vector3d& point) const {
    return surface_ ? surface_->locate_near(to_point(point))
                    : locate_near(*solid_, to_point(point));
  }

 private:
  std::shared_ptr<const fem::Solid> gathered_;
  const fem::Solid* solid_;
  std::optional<fem::Surface> surface_;
};

/// In physical space.
std::string describe_extent(const Cloud& cloud, const Frame& frame);

}  // namespace voxfit
