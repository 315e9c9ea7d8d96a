// result.json
#pragma once

#include <map>

#include "src/studies/result.hpp"

namespace voxfit {

/// `files` are the names of the others that the run wrote.
std::string result_json(const Model& model, const Result& result,
                        const std::vector<std::string>& files);

/// A file with only the values of "parameters", as `read_parameter_values` takes it.
void write_parameter_values(const Path& file, const std::map<std::string, double>& values);

/// All that the text of a result.json tells of an outcome.
Outcome outcome_of(std::string text);

/// The other files that its run wrote.
std::vector<std::string> files_of(const Outcome& outcome);

/// Nothing unless the file is the result of a whole run on these inputs.
std::optional<Outcome> read_finished(const Path& file, std::uint32_t inputs);

struct ParameterValues {
  std::map<std::string, double> values = {};
  std::vector<std::string> doubts = {};  ///< where their fit did not trust them
};

/// `name` stands for the text in messages.
ParameterValues parse_parameter_values(const std::string& text, const std::string& name);
ParameterValues read_parameter_values(const Path& file);

}  // namespace voxfit
