// Signs that measured points are not what their case says.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

/// Before the experiment observes them: warns of zeros, and of another unit or other axes. Throws
/// InputError where no point lies in the specimen, or where the mix-up is beyond doubt.
void check_placement(const Experiment& experiment, const Table& table,
                     const Measurement& measurement, Warnings& warnings);

/// Warns of stray and repeated points, missing components, doubtful windows and systematic errors.
void check_points(const Experiment& experiment, Warnings& warnings);

}  // namespace voxfit
