// The models that experiments run on.
#pragma once

#include "src/studies/analysis.hpp"

namespace voxfit::experiments {

struct Scenario {
  Case spec;
  Inputs inputs;
};

/// `name` is a case file whose materials are all fixed, or one of the generated models:
/// "bone:N", trabecular bone of N^3 voxels compressed by 1%, "cube:N", the same without pores, and
/// "tibia" or "tibia:K", a nailed tibia in bending with voxels K times as large as the 0.44 x 0.44
/// x 0.3 mm of Schlinkmann et al.
Scenario scenario_named(const std::string& name);

bool is_generated(const std::string& name);

/// Writes a generated model's case file, and its image beside it.
void write_scenario(const std::string& name, const Path& case_file);

}  // namespace voxfit::experiments
