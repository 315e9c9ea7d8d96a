// Digital volume correlation: how each window of a scan has moved in another, with no model.
#pragma once

#include "src/correlation/grey_blocks.hpp"

namespace voxfit {

/// In mm in the mesh's frame.
struct DvcPoint {
  Eigen::Array3i indices;  ///< in the grid
  Eigen::Vector3d position;
  Eigen::Vector3d displacement;  ///< with the rigid motion; NaN where it failed
  Eigen::Matrix3d strain;        ///< Green and Lagrange's, from its neighbours
  double quality;
  double error;     ///< the standard error of a component
  double residual;  ///< rms, in the reference's greys

  bool failed() const { return !displacement.allFinite(); }
};

/// What windows of one size make of two scans without load.
struct WindowNoise {
  double window;        ///< in mm
  double displacement;  ///< the standard deviation of a component, in mm
  /// The mean and the standard deviation over the points of a point's mean absolute strain: MAER
  /// and SDER of Liu and Morgan (2007).
  double mean_strain, strain_deviation;
};

struct Dvc {
  /// The valid points' positions, and where they went.
  std::pair<Eigen::Matrix3Xd, Eigen::Matrix3Xd> tracks() const;
  /// Over the valid points.
  double median_of(double DvcPoint::*member) const;
  Index failures() const { return std::ranges::count_if(points, &DvcPoint::failed); }
  /// Of the window that is nearest to a position.
  Eigen::Array3i indices_at(const Eigen::Vector3d& position) const {
    return ((position - first_voxel).array() / (step.cast<double>() * voxel.array()))
               .round()
               .cast<int>() -
           1;
  }
  /// A point's displacement without the rigid motion.
  Eigen::Vector3d deformation_at(const DvcPoint& point) const {
    return rigid.inverse() * (point.position + point.displacement) - point.position;
  }

  double window = 0;  ///< its edge in mm
  Eigen::Vector3d voxel;
  Eigen::Vector3d first_voxel;  ///< the centre of the crop's
  Eigen::Array3i step;          ///< in voxels. The grid starts one from the first voxel.
  Eigen::Array3i counts;
  std::vector<DvcPoint> points = {};  ///< those with solid in their windows
  Eigen::Isometry3d rigid = Eigen::Isometry3d::Identity();
  Eigen::Matrix3d mean_strain = Eigen::Matrix3d::Zero();
  GreyResidual greys = {};
  double contrast = 0;  ///< the usual standard deviation of a window's greys
  /// Of the repeated scan, if there is one.
  std::vector<WindowNoise> noise = {};
  std::optional<Eigen::Matrix3d> false_strain = {};
};

/// In mm. Those that are 0 are chosen from the texture.
struct DvcSettings {
  double window = 0;
  double step = 0;
  bool for_fit = false;  ///< whether the blocks get their weights
};

/// Throws InputError with the cause where the scans do not correlate.
Dvc correlate(const ScanPair& pair, const DvcSettings& settings);

/// For two scans without load, with windows of several sizes around this one.
std::vector<WindowNoise> survey_noise(const ScanPair& pair, double window);

}  // namespace voxfit
