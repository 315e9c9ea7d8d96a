// The region of interest: the part of a scan that `image.region` and `image.mask` leave.
#pragma once

#include "src/specimen/scan.hpp"

namespace voxfit {

class RegionOfInterest {
 public:
  /// For a grid of this spacing, which starts where the cropped scan does.
  RegionOfInterest(const ImageSpec& spec, const Scan& scan, const Point& spacing);

  /// Whether the case names none, so that every cell is inside.
  bool is_whole() const { return !cylinder_ && !mask_; }

  /// For each of the first `count` cells of a row, whether its centre is inside.
  std::vector<bool> read_row(Index y, Index z, Index count) const;

  /// The same for sorted cells, in a grid with rows of `count`.
  std::vector<bool> holds(const std::vector<fem::Cell>& cells, Index count) const;

  /// The number of cells inside, among those of a box with its ends included.
  Index count_in(const Eigen::AlignedBox3i& cells, const Slab& slab) const;

  /// Removes the slab's elements outside. Returns those of all slabs that are left beside one.
  std::vector<fem::Cell> trim(fem::Solid& solid, const Slab& slab) const;

 private:
  std::optional<Cylinder> cylinder_;
  Eigen::Vector3d centre_;  ///< in the mesh's frame
  std::optional<UprightImage> mask_;
  Point spacing_;
  std::string where_;
};

}  // namespace voxfit
