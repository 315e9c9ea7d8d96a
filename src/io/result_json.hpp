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

struct Ending {
  bool converged;
  std::vector<std::string> files;
  std::vector<std::string> warnings;
};

/// Nothing unless the file is the result of a whole run on these inputs.
std::optional<Ending> read_ending(const Path& file, std::uint32_t inputs);

std::map<std::string, double> read_parameter_values(const Path& file);

}  // namespace voxfit
