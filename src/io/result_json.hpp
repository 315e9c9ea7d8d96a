// result.json
#pragma once

#include <map>

#include "src/result.hpp"

namespace voxfit {

/// `files` are the names of the others that the run wrote.
void write_result(const Path& file, const Model& model, const Result& result,
                  const std::vector<std::string>& files);

/// A file with only the values of "parameters", as `read_parameter_values` takes it.
void write_parameter_values(const Path& file, const std::map<std::string, double>& values);

std::map<std::string, double> read_parameter_values(const Path& file);

}  // namespace voxfit
