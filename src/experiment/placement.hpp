// From the numbers in a measurement's file to points and displacements on the mesh.
#pragma once

#include "fem/mesh/location.hpp"
#include "src/case/case.hpp"
#include "src/specimen/frame.hpp"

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
};

/// `table` is what `read_measured` gives. Throws InputError where it lacks needed columns.
Cloud place_points(const MeasuredSpec& spec, const Table& table, const Frame& frame);

/// Finds a cloud's points in the solid, or on its surface.
class Locator {
 public:
  Locator(const fem::Solid& solid, std::optional<fem::Side> surface) : solid_(&solid) {
    if (surface) surface_.emplace(solid, *surface);
  }

  std::optional<fem::Location> operator()(const Eigen::Vector3d& point) const {
    return surface_ ? surface_->locate(to_point(point)) : locate(*solid_, to_point(point));
  }

 private:
  const fem::Solid* solid_;
  std::optional<fem::Surface> surface_;
};

Eigen::AlignedBox3d box_of(const Eigen::Matrix3Xd& points);
/// In the mesh's frame.
Eigen::AlignedBox3d box_of(const fem::Mesh& mesh);

/// In physical space, as in "x 0 to 3.9, y 0 to 3.9, z 0 to 2 mm".
std::string describe_extent(const fem::Mesh& mesh, const Frame& frame);
std::string describe_extent(const Cloud& cloud, const Frame& frame);

}  // namespace voxfit
