// What a load with a second scan is compared with: the greys themselves, and the model-free field.
#pragma once

#include "src/correlation/dvc.hpp"
#include "src/experiment/measurement.hpp"

namespace voxfit {

/// As a correlation program would write it, in physical space.
Table table_of(const Dvc& dvc, const Frame& frame);

/// For each of these valid points, its error over the usual one, and at least 1.
Eigen::VectorXd noise_factors_of(const Dvc& dvc, const Cloud& points);

/// Takes the weights out of the blocks. `repeat` is of two scans without load, or null.
Measurement grey_measurement(Dvc& dvc, const Dvc* repeat);

}  // namespace voxfit
