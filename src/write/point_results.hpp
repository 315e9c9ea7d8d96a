// What the outputs say of how a load's points were read: windows, noise and the cameras' offset.
#pragma once

#include "src/studies/cameras.hpp"
#include "src/write/json.hpp"

namespace voxfit {

/// Adds to a load's part of result.json.
void add_point_results(const Experiment& load, Json& json);
Json describe_offset(const Experiment& load, const CameraOffset& camera);

/// Lines for `check`.
std::string describe_sampling(const Measurement& measurement);
/// A line of the summary for each load whose points were moved.
std::string summarise_offsets(const Problem& problem, const std::vector<CameraOffset>& cameras);

}  // namespace voxfit
