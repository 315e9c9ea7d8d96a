// What a paper on bone reports of a specimen that is pushed, pulled or sheared between two ends.
#pragma once

#include "fem/mechanics/stiffness.hpp"
#include "src/experiment/experiment.hpp"

namespace voxfit {

/// A material's part of the force across the specimen.
struct LoadShare {
  double mean;  ///< over all layers between the ends
  double lower;
  double upper;
};

/// For a specimen that is no box, such as a cylindrical core: within its convex outline, as seen
/// along the force.
struct Outline {
  double share;  ///< of the bounding box's cross-section
  double apparent_modulus;
  double volume_fraction;
};

struct SpecimenMeasures {
  Index axis;  ///< of the force
  // A fit that leaves the scale of the moduli open has none of these four.
  std::optional<double> stiffness = {};         ///< N/mm
  std::optional<double> apparent_modulus = {};  ///< only where the force runs from end to end
  std::optional<Outline> outline = {};      ///< with that, where it is well inside the bounding box
  std::optional<double> failure_load = {};  ///< Pistoia's, and positive
  std::vector<LoadShare> shares = {};       ///< for each material
};

/// A load's solution, with its displacements both on the host and on the stiffness's device.
struct SolvedLoad {
  const fem::Stiffness& stiffness;
  const fem::DoubleVector& on_device;
  const fem::Field& displacements;
  const std::vector<Point>& reactions;
};

/// Nothing unless just two boundaries carry the force.
std::optional<SpecimenMeasures> measure_specimen(const Experiment& experiment,
                                                 const SolvedLoad& solved, bool scale_is_known);

}  // namespace voxfit
