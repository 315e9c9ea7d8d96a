// Which voxels of a scan show the specimen. The others show marrow, air or the rig.
#pragma once

#include "src/base/voxel_box.hpp"
#include "src/specimen/specimen.hpp"
#include "src/specimen/upright_image.hpp"

namespace voxfit {

class ScannedSolid {
 public:
  /// Keeps a reference to the specimen. All ranks of its mesh call this, and each gets the whole.
  ScannedSolid(const Specimen& specimen, const UprightImage& scan);

  const Specimen& specimen() const { return *specimen_; }
  const fem::Solid& solid() const { return gathered_ ? *gathered_ : specimen_->mesh; }
  /// Of its voxels' indices.
  const Eigen::AlignedBox3d& box() const { return box_; }
  /// In elements from the mesh's corner, for a voxel's indices.
  Eigen::Array3d in_cells(const Eigen::Vector3d& voxel) const {
    return (voxel.array() + 0.5 - corner_) / cell_;
  }

  /// For each voxel of the scan binned by `bin`: the nearest element, or no_id where none is within
  /// two voxels. A blurred surface reaches that far.
  std::vector<fem::Id> nearest_elements(const VoxelBox& box, long bin) const;

 private:
  /// For each index of a cell, the first of its bins in the box, and their end.
  std::vector<std::pair<long, long>> spans_along(Index axis, const VoxelBox& box, long bin) const;
  std::vector<fem::Id> elements_in(const VoxelBox& box, long bin) const;

  const Specimen* specimen_;
  std::optional<fem::Solid> gathered_;
  Eigen::Array3d corner_;  ///< the mesh's, in voxels from the scan's
  Eigen::Array3d cell_;    ///< an element's edges, in voxels
  Eigen::AlignedBox3d box_;
};

}  // namespace voxfit
