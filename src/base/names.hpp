// The files of an output folder that more than one place must know by name.
#pragma once

#include <string>

namespace voxfit {

inline constexpr const char* result_file = "result.json";
inline constexpr const char* report_file = "report.html";
inline constexpr const char* run_file = "run.h5";
inline constexpr const char* map_file = "map.csv";

// A study's folder has these, a report, and a folder for each row with a `row_file`.
inline constexpr const char* study_table_file = "study.csv";
inline constexpr const char* study_file = "study.json";
inline constexpr const char* row_file = "row.json";

inline std::string fields_file(const std::string& load) { return load + ".vti"; }

}  // namespace voxfit
