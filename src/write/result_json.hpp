// result.json
#pragma once

#include <map>

#include "src/studies/findings.hpp"

namespace voxfit {

/// `files` are the names of the others that the run wrote.
std::string result_json(const Findings& findings, const std::vector<std::string>& files);

/// A file with only the values of "parameters", as `read_parameter_values` takes it.
void write_parameter_values(const Path& file, const std::map<std::string, double>& values);

}  // namespace voxfit
