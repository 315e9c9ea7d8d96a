// Points at which the correlation failed without saying so.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

struct WildPoints {
  Index count;
  double share;  ///< of the residuals' sum of squares
  double usual;  ///< the length of an ordinary point's residual, in mm
  double worst;  ///< likewise of the wildest
};

/// The points that lie far from the model and from their neighbours alike, where those make most of
/// the sum of squares. A wrong model moves neighbours together.
std::optional<WildPoints> find_wild_points(const Cloud& points, const Misfit& misfit);

}  // namespace voxfit
