// result.json
#pragma once

#include <map>

#include "src/result.hpp"

namespace voxfit {

/// `files` are the names of the others that the run wrote.
std::string result_json(const Model& model, const Result& result,
                        const std::vector<std::string>& files);

/// A file with only the values of "parameters", as `read_parameter_values` takes it.
void write_parameter_values(const Path& file, const std::map<std::string, double>& values);

/// All that the text of a result.json tells of an outcome.
Outcome outcome_of(std::string text);

/// Nothing unless the file is the result of a whole run on these inputs, with all of its files.
std::optional<Outcome> read_finished(const Path& file, std::uint32_t inputs);

std::map<std::string, double> read_parameter_values(const Path& file,
                                                    std::vector<std::string>& doubts);

}  // namespace voxfit
