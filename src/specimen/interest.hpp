// The region of interest: the part of a scan that `image.region` and `image.mask` leave.
#pragma once

#include "src/specimen/upright_image.hpp"

namespace voxfit {

class RegionOfInterest {
 public:
  /// For a grid of this spacing, which starts where the cropped scan does. Keeps a reference to the
  /// scan's mask.
  RegionOfInterest(const ImageSpec& spec, const Scan& scan, const Point& spacing);

  /// Whether the case names none, so that every cell is inside.
  bool is_whole() const { return !cylinder_ && !mask_; }

  /// For each of the first `count` cells of a row, whether its centre is inside.
  std::vector<bool> read_row(Index y, Index z, Index count) const;

  /// The number of cells inside, among those of a box with its ends included.
  Index count_in(const Eigen::AlignedBox3i& cells) const;

  /// Removes the elements outside, and returns those that are left beside one of them.
  std::vector<fem::Cell> trim(fem::Solid& solid) const;

 private:
  std::optional<Cylinder> cylinder_;
  Eigen::Vector3d centre_;  ///< in the mesh's frame
  std::optional<UprightImage> mask_;
  Point spacing_;
  std::string where_;
};

}  // namespace voxfit
