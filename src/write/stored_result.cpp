#include "src/write/stored_result.hpp"

#include "src/base/files.hpp"
#include "src/write/json.hpp"

namespace voxfit {
namespace {

/// Release 1 stored its warnings without codes.
Json with_diagnostics(Json result) {
  if (result.contains("diagnostics")) return result;
  Warnings uncoded;
  for (const std::string text : result.at("warnings")) warn(uncoded, code::uncoded, "{}", text);
  result.erase("warnings");
  add_warnings(uncoded, result);
  return result;
}

/// JSON has no infinity, and null stands for it.
double error_in(const Json& number) { return number.is_null() ? HUGE_VAL : number.get<double>(); }

std::map<std::string, Estimate> estimates_in(const Json& members) {
  std::map<std::string, Estimate> estimates;
  for (const auto& [name, own] : members.items()) {
    const double value = own.at("value").is_null() ? std::nan("") : own["value"].get<double>();
    Estimate& estimate =
        estimates[name] = {name, value, error_in(own.at("std")), own.value("identifiable", true),
                           own.value("at_bound", false)};
    if (!own.value("spread", Json()).is_null()) estimate.spread = own["spread"];
  }
  return estimates;
}

}  // namespace

Outcome outcome_of(std::string text) {
  const Json json = Json::parse(text);
  return {.summary = {},
          .warnings = json.at("warnings"),
          .converged = json.at("converged"),
          .parameters = estimates_in(json.at("parameters")),
          .json = std::move(text)};
}

std::optional<ErrorBudget> budget_of(const Outcome& outcome, const std::string& parameter) {
  const Json own = Json::parse(outcome.json).at("parameters").at(parameter);
  if (!own.contains("budget")) return std::nullopt;
  ErrorBudget budget{error_in(own.at("total_std"))};
  for (const auto& [part, error] : own["budget"].items()) budget.parts[part] = error_in(error);
  return budget;
}

std::map<std::string, Estimate> load_parameters_of(const Outcome& outcome,
                                                   const std::string& load) {
  const Json loads = Json::parse(outcome.json).value("loads", Json::object());
  if (!loads.contains(load)) throw InputError("there is no load '{}'", load);
  return estimates_in(loads[load].value("parameters", Json::object()));
}

StiffnessMatrix stiffness_of(const Outcome& outcome) {
  const Json json = Json::parse(outcome.json);
  if (!json.contains("homogenised")) throw InputError("only `homogenise` gives a stiffness");
  return json["homogenised"].at("stiffness");
}

std::vector<std::string> files_of(const Outcome& outcome) {
  return Json::parse(outcome.json).value("files", std::vector<std::string>{});
}

Warnings diagnostics_of(const Outcome& outcome) {
  const Json json = Json::parse(outcome.json);
  Warnings warnings;
  for (const Json& own : json.at("diagnostics"))
    warnings.push_back({own.at("code"), own.at("text")});
  return warnings;
}

void add_warnings(const Warnings& warnings, Outcome& outcome) {
  Json json = Json::parse(outcome.json);
  add_warnings(warnings, json);
  outcome.json = text_of(json);
  for (const Diagnostic& warning : warnings) outcome.warnings.push_back(warning.text);
}

std::optional<Outcome> read_finished(const Path& file, Checksum inputs) {
  try {
    const Json json = Json::parse(std::ifstream(file));
    if (json.at("inputs") != inputs || json.contains("out_of_time")) return std::nullopt;
    return outcome_of(text_of(with_diagnostics(json)));
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

ParameterValues parse_parameter_values(const std::string& text, const std::string& name) {
  try {
    const Json json = Json::parse(text);
    if (json.value("format", result_format) > result_format)
      throw InputError("{}: was written by a newer voxfit", name);
    ParameterValues found;
    if (!json.value("converged", true))
      warn(found.warnings, code::untrusted_values, "{} is of a fit that did not converge", name);
    for (const auto& [key, estimate] : json.at("parameters").items()) {
      found.values[key] = estimate.at("value").get<double>();
      if (estimate.value("identifiable", true) && !estimate.value("at_bound", false)) continue;
      warn(found.warnings, code::untrusted_values,
           "{}: its fit did not fix {}, so {:g} is no measured value", name, key,
           found.values[key]);
    }
    return found;
  } catch (const Json::exception& error) {
    throw InputError("{}: is not a whole result.json: {}", name, error.what());
  }
}

ParameterValues read_parameter_values(const Path& file) {
  return parse_parameter_values(read_file(file, std::size_t{64} << 20), file.string());
}

}  // namespace voxfit
