// The files of a virtual experiment.
#pragma once

#include <string>

namespace voxfit::simulated {

inline constexpr const char* case_file = "case.toml";
inline constexpr const char* truth_file = "truth.json";
inline constexpr const char* unloaded_scan = "unloaded.mha";
inline constexpr const char* labels_file = "labels.mha";
/// The stem of the scan and of the table without load.
inline constexpr const char* repeat = "repeat";
/// The stem of a load's scan and of its table.
inline std::string loaded(const std::string& load) { return "loaded-" + load; }

}  // namespace voxfit::simulated
