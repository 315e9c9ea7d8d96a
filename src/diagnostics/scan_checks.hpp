// Doubts about two scans: what their correlation shows, and whether a model agrees with it.
#pragma once

#include "src/correlation/dvc.hpp"
#include "src/problem/solution.hpp"

namespace voxfit {

/// Throws InputError where a load with boundaries could give no sound modulus.
void check_correlation(const LoadSpec& load, const Dvc& dvc, const Frame& frame,
                       Warnings& warnings);

/// A model beside the model-free field, both without their rigid motion.
struct FieldDifference {
  double rms;        ///< of a component, in mm
  double share;      ///< of the model's deformation, beyond the windows' own errors
  double amplitude;  ///< the field's over the model's
  double amplitude_error;
};

FieldDifference difference_from_field(const Experiment& load, const Misfit& model_free);

void check_against_field(const Experiment& load, const LoadSolution& solution, Warnings& warnings);

}  // namespace voxfit
