// A region that strains more or less than the model, as a lesion inside one material does.
//
// In overlapping boxes of several sizes, a gradient is fitted to the residuals and another to the
// model. With R and M their symmetric parts, the points strain 1 + x times as much as the model:
//
//   x = -(R : M) / (M : M)
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

struct OddRegion {
  Eigen::Vector3d centre;  ///< in the mesh's frame
  double size;             ///< in mm
  double ratio;            ///< of the measured strain to the model's
  double level;            ///< the model's strain there, over its median in all boxes
  bool inside;             ///< whether the box lies wholly among the points
};

/// The box that stands out most from the others of its size, where any does so clearly and by
/// enough to matter.
std::optional<OddRegion> find_odd_region(const Cloud& points, const Misfit& misfit);

}  // namespace voxfit
