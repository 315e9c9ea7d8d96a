// A scan made ready for segmenting: smoothed, refined, and with its solid recovered.
#pragma once

#include "src/specimen/scan.hpp"
#include "src/surface/calibration.hpp"
#include "src/surface/recovery.hpp"

namespace voxfit {

/// The two phases that were found in a scan.
struct FoundPhases {
  surface::Calibration calibration;
  surface::Sample sample = {};
  /// Where a material asks for it. Its image has moved into the scan.
  std::optional<surface::Recovery> recovery = {};
  double threshold = 0;               ///< the grey at which the surface lies
  std::vector<Index> materials = {};  ///< that this surface bounds
};

struct PreparedScan {
  Scan scan;   ///< with `image.refine` voxels along the edge of each that was read
  Scan plain;  ///< as it was read, with a plain threshold in place of a recovered solid
  /// Also for a plain threshold in a case that has something to fit, whose error they tell.
  std::optional<FoundPhases> phases = {};
};

/// Throws InputError where a material asks for two phases that the scan does not have.
PreparedScan prepare_scan(const Case& spec, const Scan& scan, const Slab& slab);

/// Keeps a reference to the image.
surface::GreySource source_of(const UprightImage& image);

}  // namespace voxfit
