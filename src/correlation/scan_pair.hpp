// Two scans of one specimen, brought to a device a brick at a time, and binned by any factor.
//
// Positions are indices of unbinned voxels, from the crop's first for the reference, unless a name
// says otherwise.
#pragma once

#include "kernels/images/matching.hpp"
#include "kernels/runtime/device.hpp"
#include "src/correlation/scanned_solid.hpp"

namespace voxfit {

/// The edge of a brick, in its own voxels. It then takes about 130 MiB.
inline constexpr long brick_edge = 160;

/// From the indices of binned voxels to unbinned ones.
inline Eigen::Affine3d unbinning(long bin) {
  const auto factor = static_cast<double>(bin);
  return Eigen::Translation3d(Eigen::Vector3d::Constant((factor - 1) / 2)) * Eigen::Scaling(factor);
}

inline Eigen::Vector3d first_of(const VoxelBox& box) {
  return Eigen::Vector<long, 3>(box.first.data()).cast<double>();
}
Eigen::AlignedBox3d indices_of(const VoxelBox& box);
VoxelBox voxels_around(const Eigen::AlignedBox3d& indices);
/// The whole bins within a box.
VoxelBox binned(const VoxelBox& box, long bin);
/// `box` counts bins. Beyond the image, its sides go on. What is no finite number becomes 0.
std::vector<float> read_binned(const UprightImage& image, const VoxelBox& box, long bin);

/// A box of a binned scan on a device.
struct Brick {
  Brick(kernels::Device& device, const UprightImage& image, const VoxelBox& bins, long bin);

  kernels::SplineBox spline() const;
  /// Where both the brick and the image reach.
  kernels::Bounds bounds() const;
  /// `map` leads to the scan's bins, from those of the reference about a window's centre.
  kernels::Warp warp_of(const Eigen::Affine3d& map) const;
  Eigen::Affine3d map_of(const kernels::Warp& warp) const;

  VoxelBox box;
  VoxelBox inside;  ///< the image
  kernels::Buffer<float> greys;
};

/// Keeps references to all but the name.
struct ScanPair {
  /// The gradient and the grey of the reference at each of the bins that have `elements`.
  kernels::Buffer<kernels::Float4> texture(const VoxelBox& bins, long bin,
                                           const std::vector<fem::Id>& elements) const;
  /// What of the deformed scan lies around these bins. Nothing where it has none of them.
  std::optional<Brick> deformed_around(const Eigen::AlignedBox3d& bins, long bin) const;
  /// The bins around the solid that have all their neighbours in the reference.
  VoxelBox solid_bins(long bin) const;

  /// From the deformed scan's indices to mm in the reference's frame, by their headers.
  Eigen::Affine3d deformed_to_mm() const;
  Eigen::Affine3d reference_to_mm() const;

  const UprightImage* reference;
  const UprightImage* deformed;
  const ScannedSolid* solid;
  kernels::Device* device;
  std::string name;  ///< the deformed scan's, which starts a message
  Progress progress = no_progress;
};

}  // namespace voxfit
