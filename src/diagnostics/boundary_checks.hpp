// Signs that the boundaries are not those of the test. A fit would hide each in the moduli.
#pragma once

#include "src/experiment/experiment.hpp"

namespace voxfit {

/// Warns of rough ends, shared reactions, loose cuts, and pulses between time steps.
void check_boundaries(const Experiment& experiment, Warnings& warnings);

/// Warns where the points say too little about a measured boundary.
void check_measured_boundaries(const Experiment& experiment, Warnings& warnings);

/// For numbers from boundaries that were not fitted, which a reader will compare with a fit's.
void warn_of_smoothed_boundaries(const std::vector<Experiment>& experiments, Warnings& warnings);

}  // namespace voxfit
