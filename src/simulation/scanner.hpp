// A virtual scanner, which sees a deformed specimen in coarser voxels.
//
// Each element is a box about its moved centre c, with the contrast a. The voxel at x reads
//
//     grey = void + sum of a w(x1 - c1) w(x2 - c2) w(x3 - c3) + noise,
//
// where w is the convolution of the element's box, the blur's Gaussian and the voxel's box. So no
// image is resampled and no field inverted, and the specimen keeps its mass as a real one does.
#pragma once

#include "src/simulation/settings.hpp"

namespace voxfit {

class Scanner {
 public:
  /// Keeps a reference to the specimen. The settings must be complete. Throws InputError for a scan
  /// that would be too large.
  Scanner(const Specimen& specimen, Laboratory laboratory, std::uint64_t seed);

  /// The specimen after its displacements, and then a rigid motion in physical space. The seed is
  /// that of the noise.
  Image scan(const fem::Field& displacements, const Eigen::Isometry3d& motion,
             std::uint64_t seed) const;

  /// A faultless segmentation of the unloaded scan. A voxel that is at least half solid has the
  /// number, from 1, of the material that fills most of it. Fixtures count as void.
  Image labels() const;

 private:
  /// In the scan's indices.
  using Centres = std::vector<Triple<float>>;

  Centres centres(const fem::Field& displacements, const Eigen::Isometry3d& motion) const;
  /// The sum of the formula above. The blur is in voxels.
  std::vector<float> project(const Centres& centres, const std::vector<float>& contrasts,
                             double blur) const;

  const Specimen* specimen_;
  Laboratory laboratory_;
  double voxel_;
  Eigen::Vector3d first_;  ///< the first voxel's centre, in the mesh's frame
  Image grid_;             ///< without voxels
  std::vector<float> contrasts_;
};

}  // namespace voxfit
