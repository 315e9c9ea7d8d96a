// Where the mesh lies in the image's physical space.
#pragma once

#include <Eigen/Geometry>

#include "fem/mesh/boundary.hpp"
#include "src/base/types.hpp"

namespace voxfit {

/// The mesh's axes are the image's, flipped and permuted to lie nearest to x, y and z. They are x,
/// y and z themselves unless the image is oblique.
struct Frame {
  Eigen::Matrix3d axes;
  Eigen::Vector3d corner;
  /// From the indices of the image file to physical space.
  Eigen::Matrix3d voxel_steps;
  Eigen::Vector3d first_voxel;
  Triple<Index> file_size{};
  bool counts_down = false;  ///< whether a table's indices count the slices from the last
  double first_number = 0;   ///< in the name of a folder's first slice
  /// The whole image and the part that the crop leaves, in the mesh's frame.
  Eigen::AlignedBox3d image_box;
  Eigen::AlignedBox3d crop_box;
  double coarsening = 1;  ///< the image's voxels along an element's edge
  /// From where the image's header puts a point to where the case's spacing and origin do.
  Eigen::Affine3d correction = Eigen::Affine3d::Identity();
  /// The sides of the crop beyond which the specimen goes on.
  std::vector<fem::Side> cuts = {};

  fem::Point to_mesh(const Eigen::Vector3d& physical) const {
    return to_point(axes.transpose() * (physical - corner));
  }
  Eigen::Vector3d to_physical(const fem::Point& point) const {
    return corner + axes * to_vector(point);
  }
};

}  // namespace voxfit
