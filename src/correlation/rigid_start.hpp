// The rigid motion between two scans, without a guess.
//
// Small windows of the binned reference are tried at every whole shift. Turning by ten degrees
// hardly changes one, and the shifts that agree with each other give the motion.
#pragma once

#include "src/correlation/scan_pair.hpp"

namespace voxfit {

/// The motion that takes each column of `from` nearest to that of `to` (Horn 1987).
Eigen::Isometry3d fit_rigid_motion(const Eigen::Matrix3Xd& from, const Eigen::Matrix3Xd& to);

/// The bin at which the solid is small enough to search.
long coarsest_bin(const ScanPair& pair);

/// From the reference's indices to the deformed scan's. Nothing where too few windows agree.
std::optional<Eigen::Affine3d> find_rigid_start(const ScanPair& pair);

}  // namespace voxfit
