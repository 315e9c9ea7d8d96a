// From a case and its data to a problem, with the checks on each step.
#pragma once

#include "src/problem/problem.hpp"
#include "src/studies/inputs.hpp"

namespace voxfit {

/// What every command starts from.
struct Analysis {
  Case spec;
  Problem problem;
  Warnings warnings;
  Provenance provenance;
};

/// Throws InputError.
Analysis set_up(const Case& spec, const Inputs& inputs);

inline Analysis read_analysis(const Case& spec, const Arrays& arrays = {}) {
  return set_up(spec, read_inputs(spec, arrays));
}

}  // namespace voxfit
