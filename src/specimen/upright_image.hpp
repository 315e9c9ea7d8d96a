// The cropped part of an image, seen along the mesh's axes, and read as its voxels are asked for.
#pragma once

#include <span>

#include "src/specimen/portions.hpp"
#include "src/specimen/upright_grid.hpp"

namespace voxfit {

/// Copies share what has been read. Any number of threads may read at once.
class UprightImage {
 public:
  /// `to_file` leads from the grid's indices to the source's.
  UprightImage(const UprightGrid& grid, const ImageSource& source, const Eigen::Affine3d& to_file);

  const Triple<Index>& size() const { return size_; }
  VoxelBox box() const { return {{}, size_}; }
  /// All that `part` can give.
  const VoxelBox& image_box() const { return image_; }
  const Point& spacing() const { return spacing_; }
  const Frame& frame() const { return frame_; }

  /// Whether its values are whole numbers, however they are stored. Only after `look_for_integers`.
  bool has_integers() const { return integers_; }
  void look_for_integers();

  void read_row(Index y, Index z, std::span<double> row) const;
  /// Calls visit(row) for each row of a portion.
  template <class Visit>
  void for_rows(const VoxelBox& slices, const Visit& visit) const {
    const UprightImage own = at_hand(slices);
    std::vector<double> row(size_[0]);
    for (Index r = 0; r < size_[1] * slices.size[2]; ++r) {
      own.read_row(r % size_[1], slices.first[2] + r / size_[1], row);
      visit(row);
    }
  }

  /// Cuts whole slices into boxes that are small enough to read at once. Their depth is a multiple
  /// of `step`.
  std::vector<VoxelBox> portions(const VoxelBox& slices, Index step = 1) const;
  /// Those of the whole crop, or so many from all over a large one.
  std::vector<VoxelBox> sampled_portions(Index step = 1, Index most = 8) const;

  /// The same image, with these slices read now, so that threads need not wait for their rows.
  UprightImage at_hand(const VoxelBox& slices) const;
  /// Another box of the image, which may reach beyond the crop. It keeps the crop's frame.
  UprightImage part(const VoxelBox& box) const;
  /// With each voxel repeated n x n x n times. It has no `part`.
  UprightImage split(Index n) const;
  /// With other values of the same type, and nothing beyond the crop.
  UprightImage with_voxels(const std::function<void(const VoxelBox&, Image::Voxels&)>& fill) const;

  /// Of the stored bytes of these slices.
  Digest digest(const VoxelBox& slices) const;

 private:
  Index portion_depth(Index step) const;

  std::shared_ptr<Portions> portions_;
  std::shared_ptr<const Portion> at_hand_;
  Triple<long> first_{};  ///< of a part
  Index split_ = 1;
  Triple<Index> size_;
  VoxelBox image_;
  Point spacing_;
  Frame frame_;
  bool integers_ = false;
};

}  // namespace voxfit
