// From a case and its data to a problem, with the checks on each step.
#pragma once

#include "src/problem/problem.hpp"
#include "src/studies/inputs.hpp"
#include "src/studies/scan_loads.hpp"

namespace voxfit {

/// What every command starts from.
struct Analysis {
  Case spec;
  Problem problem;
  Warnings warnings;
  Provenance provenance;
};

/// What is kept of the images.
struct Segmented : SegmentedSpecimen {
  Provenance provenance;
};

/// Each rank of the reading gets its slab. Throws InputError.
Segmented segment_inputs(const Case& spec, const Inputs& inputs, const Reading& reading = {});

/// The solid is this rank's share of what `comm` splits. Throws InputError.
Analysis set_up(const Case& spec, const Inputs& inputs, Segmented segmented,
                const fem::Communicator& comm = {}, const Correlator& correlator = {});

inline Analysis set_up(const Case& spec, const Inputs& inputs) {
  return set_up(spec, inputs, segment_inputs(spec, inputs));
}

inline Analysis read_analysis(const Case& spec, const Arrays& arrays = {}) {
  return set_up(spec, read_inputs(spec, arrays));
}

}  // namespace voxfit
