// How small a feature a map can show, and how well it then knows each place.
//
// A block of cells whose logarithm of the modulus changes by 1 moves the residuals by a vector b.
// What its nearest neighbours cannot mimic of b is its information I = |b|^2. Noise then leaves the
// block's contrast uncertain by 1 / sqrt(I), and the penalty shrinks it by its ties / (2 I).
// The gradients of a few random residuals give I for all blocks of all sizes at once.
#pragma once

#include "src/maps/total_variation.hpp"

namespace voxfit {

/// At this error a region of half the modulus stands out by over three standard errors.
inline constexpr double resolved_error = 0.2;

struct RegionErrors {
  /// The edge of the smallest blocks that have `resolved_error` in most of the places where any
  /// block has, in mm. Infinite where there are none.
  double resolution;
  /// For each cell, in the logarithm: that of its block, and the map's own scatter within that.
  Eigen::VectorXd errors;
  std::vector<bool> resolved;  ///< whether the data say anything of its block
};

/// `gradients` are those of white probes. The true noise acts `noise_factor` times as strongly.
RegionErrors region_errors(const MapCells& cells, const MapCells::Region& region,
                           const Eigen::MatrixXd& gradients, double noise_factor,
                           const Eigen::VectorXd& ties, const Eigen::VectorXd& deviations);

}  // namespace voxfit
