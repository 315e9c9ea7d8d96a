// The greys and the blur of a scan, by the method of simulated moments (docs/surface.md).
//
// For a trial model, the solid is recovered and scanned again. Three weighted means of the
// residuals then feel the void's grey, the solid's and the blur. They are not 0 even for the true
// model, since recovery smooths thin struts and fits some noise. So the rescanned solid is given
// noise like the scan's and treated in the same way, and the model is the one for which the scan
// and this simulation have the same means.
#pragma once

#include "src/surface/sample.hpp"

namespace voxfit::surface {

/// In voxels. Wider edges than this do not fit the blocks' margins.
inline constexpr double widest_edge = 4;

struct Calibration {
  ScanModel model;
  /// Standard errors, in greys and in mm. They are 0 for what was known.
  double void_error = 0;
  double solid_error = 0;
  double blur_error = 0;
  double noise = 0;  ///< a voxel's standard deviation, in greys
  /// Why the scan is not one of two phases, as the end of a sentence. Empty where it is.
  std::string doubt = {};
};

Calibration calibrate(const Sample& sample, const Point& spacing, const Known& known);

}  // namespace voxfit::surface
