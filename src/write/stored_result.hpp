// What is taken from a result.json, of this release or an earlier one.
#pragma once

#include <map>

#include "src/base/checksum.hpp"
#include "src/base/types.hpp"
#include "src/base/warnings.hpp"
#include "voxfit/outcome.hpp"

namespace voxfit {

/// All that the text of a result.json tells of an outcome.
Outcome outcome_of(std::string text);

/// The other files that its run wrote.
std::vector<std::string> files_of(const Outcome& outcome);
Warnings diagnostics_of(const Outcome& outcome);
std::optional<ErrorBudget> budget_of(const Outcome& outcome, const std::string& parameter);
/// Throws InputError where there is no such load.
std::map<std::string, Estimate> load_parameters_of(const Outcome& outcome, const std::string& load);
/// Throws InputError where it has none.
StiffnessMatrix stiffness_of(const Outcome& outcome);
/// To its `warnings` and its `json`.
void add_warnings(const Warnings& warnings, Outcome& outcome);

/// Nothing unless the file is the result of a whole run on these inputs.
std::optional<Outcome> read_finished(const Path& file, Checksum inputs);

struct ParameterValues {
  std::map<std::string, double> values = {};
  Warnings warnings = {};  ///< where their fit did not trust them
};

/// `name` stands for the text in messages.
ParameterValues parse_parameter_values(const std::string& text, const std::string& name);
ParameterValues read_parameter_values(const Path& file);

}  // namespace voxfit
