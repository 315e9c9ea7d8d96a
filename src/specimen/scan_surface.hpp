// What a scan of two phases says about the surface between them, for the results and the report.
#pragma once

#include "src/specimen/prepared_scan.hpp"

namespace voxfit {

struct GreyHistogram {
  double start = 0;
  double width = 1;  ///< of a bin
  std::vector<Index> counts = {};
};

/// The middle of a plane through the scan. In both pictures, the lower of its axes runs fastest.
struct GreySlice {
  Eigen::AlignedBox3d box;  ///< from the crop's corner, and flat across the plane
  std::array<Index, 2> voxels{};
  std::vector<std::uint8_t> greys = {};  ///< from the start of the histogram to its end
  std::array<Index, 2> cells{};
  std::vector<std::uint8_t> solid = {};  ///< 1 for each cell that is an element
};

struct ScanSurface {
  surface::Calibration calibration;
  bool recovered = false;  ///< or else the threshold is the user's, on the greys as they are
  double threshold = 0;
  std::vector<Index> materials = {};  ///< that the surface bounds
  // Of their elements, before loose parts are removed.
  double volume = 0;  ///< in mm^3
  double area = 0;    ///< in mm^2, without the crop's sides
  /// In mm: how far the elements' surface lies outside the one that keeps the scan's volume.
  double offset = 0;
  double error = 0;           ///< in mm: the standard error of its position, the offset included
  double volume_error = 0;    ///< in mm^3
  double foreign_volume = 0;  ///< in mm^3, of a third phase
  /// Other thresholds, and the volume that each would give.
  std::vector<std::array<double, 2>> volumes = {};
  GreyHistogram histogram = {};
  Triple<GreySlice> slices = {};  ///< across each axis
};

/// Adds the histogram and the slices. `greys` are the scan's as they were read.
void picture_surface(const UprightImage& greys, const ImageSpec& spec, const fem::Solid& solid,
                     const fem::Communicator& comm, ScanSurface& found);

}  // namespace voxfit
