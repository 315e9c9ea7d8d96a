// The experiments of loads that have a second scan.
#pragma once

#include "src/correlation/dvc.hpp"
#include "src/experiment/experiment.hpp"
#include "src/studies/inputs.hpp"

namespace voxfit {

/// Where scans are correlated. Without a device, on the CPU.
struct Correlator {
  kernels::Device* device = nullptr;
  Progress progress = no_progress;
};

/// Correlates a load's scans, and makes their greys its observation. One without boundaries is only
/// correlated. All ranks of the specimen call it. Throws InputError.
Experiment scan_experiment(const Case& spec, Index load, const Inputs& inputs,
                           const SharedSpecimen& specimen, Index parameter_count,
                           const Correlator& correlator, Warnings& warnings);

}  // namespace voxfit
