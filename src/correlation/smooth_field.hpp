// The polynomial deformation that is nearest to the blocks' values, and how clearly it shows.
#pragma once

#include "src/correlation/grey_blocks.hpp"

namespace voxfit {

struct SmoothField {
  /// Chance gives 1, and up to 3 where the noise of neighbouring blocks is correlated.
  static constexpr double least_significance = 4;

  Eigen::Matrix3d gradient = Eigen::Matrix3d::Zero();  ///< in the middle of the blocks
  double size = 0;          ///< the rms of its length beyond a rigid motion, in mm
  double significance = 0;  ///< the variance that it explains over the variance that it leaves
};

/// Of degree 1 or 2, by least squares with each block's information.
SmoothField fit_smooth_field(const std::vector<GreyBlock>& blocks, int degree);

}  // namespace voxfit
