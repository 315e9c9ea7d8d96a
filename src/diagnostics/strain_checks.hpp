// Signs that measured displacements have another unit, or other axes, than their case says.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

/// Compares the points' mean strain with what linear elasticity allows and the boundaries impose.
void check_mean_strain(const Experiment& experiment, const Cloud& cloud, Warnings& warnings);

}  // namespace voxfit
