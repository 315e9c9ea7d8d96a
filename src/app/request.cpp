#include "src/app/request.hpp"

#include "src/app/commands.hpp"
#include "src/app/devices.hpp"
#include "src/base/errors.hpp"
#include "src/base/names.hpp"
#include "src/write/stored_result.hpp"

namespace voxfit {

namespace {

Case any_case_of(const Options& options, const std::vector<std::string>& further) {
  std::vector<std::string> overrides = options.overrides;
  overrides.insert(overrides.end(), further.begin(), further.end());
  return options.case_text ? parse_case(*options.case_text, options.case_file, overrides)
                           : read_case(options.case_file, overrides);
}

}  // namespace

void require_valid(const Options& options) {
  const auto require = [](const char* flag, double value, double least, double most,
                          const std::string& wanted) {
    if (!(value >= least && value <= most))
      throw InputError("{}: must be {}, not {}", flag, wanted, value);
  };
  constexpr double huge = std::numeric_limits<double>::max();
  require("--threads", options.threads, 0, most_threads, fmt::format("from 1 to {}", most_threads));
  require("--time-limit", options.time_limit.value_or(0), 0, huge, "0 or more");
  require("--probe-grid", options.probe_grid.value_or(1), 1e-300, huge, "above 0");
  require("--noise", options.noise, 0, huge, "0 or more");
  require("--accuracy", options.accuracy, 1e-5, 0.1, "from 1e-5 to 0.1");
  named_gpu(options.device);
  if (options.probe_file && options.probe_grid) throw InputError("--probe: excludes --probe-grid");
  if (options.noise > 0 && !options.probe_file && !options.probe_grid)
    throw InputError("--noise: needs --probe or --probe-grid");
  if (options.resume && !options.output) throw InputError("--resume: needs an output folder");
}

Case case_of(const Options& options, const std::vector<std::string>& further) {
  Case spec = checked_case_of(options, further);
  if (spec.loads.empty())
    throw InputError("{}: 'load' is missing, so only `voxfit homogenise` takes it",
                     spec.file.string());
  return spec;
}

Case homogenised_case_of(const Options& options, Conditions conditions) {
  Case spec = any_case_of(options, {});
  if (spec.solver.options.method == fem::Method::relaxation)
    throw InputError("{}: relaxation homogenises nothing; choose another solver.method",
                     spec.file.string());
  for (const MaterialSpec& material : spec.materials) {
    if (material.fixture)
      throw InputError("{}: a fixture is no part of the image's box; leave it out to homogenise",
                       material.where);
  }
  spec.loads.clear();
  spec.image.repeat.reset();
  spec.homogenised = conditions;
  // Parts that are apart in the box may be joined through its faces.
  if (conditions == Conditions::periodic) spec.image.parts = KeptParts::spanning;
  return spec;
}

Case checked_case_of(const Options& options, const std::vector<std::string>& further) {
  Case spec = any_case_of(options, further);
  for (const LoadSpec& load : spec.loads) {
    if (load.boundaries.empty())
      throw InputError("{}: has no boundary, so only `voxfit correlate` takes it", load.where);
  }
  return spec;
}

Case correlated_case_of(const Options& options) {
  Case spec = any_case_of(options, {});
  std::erase_if(spec.loads, std::not_fn(&LoadSpec::has_scan));
  if (spec.loads.empty())
    throw InputError("{}: nothing to correlate: give a load measured = {{ scan = ... }}",
                     spec.file.string());
  for (LoadSpec& load : spec.loads) load.boundaries.clear();
  spec.only_masks = true;
  return spec;
}

Case static_case_of(const Options& options, const std::vector<std::string>& further) {
  Case spec = case_of(options, further);
  const auto timed = [](const LoadSpec& load) { return load.time.has_value(); };
  for (const LoadSpec& load : spec.loads) {
    if (timed(load))
      warn(spec.warnings, code::time_history_skipped,
           "{} is left out, since only `voxfit solve` follows a time history", load.where);
  }
  std::erase_if(spec.loads, timed);
  if (!spec.loads.empty()) return spec;
  throw InputError("{}: every load is a time history, and only `voxfit solve` follows one",
                   spec.file.string());
}

Case fitted_case_of(const Options& options) {
  if (!options.seed) return static_case_of(options);
  return static_case_of(options, {fmt::format("search.seed={}", *options.seed)});
}

std::map<std::string, double> values_of(const Options& options, Warnings& warnings) {
  ParameterValues fitted;
  if (options.values_file) fitted = read_parameter_values(*options.values_file);
  if (options.values_text)
    fitted = parse_parameter_values(*options.values_text, "the given result");
  append(warnings, fitted.warnings);
  std::error_code absent;
  if (options.values_file && options.overrides.empty() &&
      exists(options.values_file->parent_path() / row_file, absent)) {
    warn(warnings, code::untrusted_values,
         "{} is of a study's row, and this run has the case's own scan and loads. Give the row's "
         "--set flags, which end its report",
         options.values_file->string());
  }
  std::map<std::string, double> values = options.values;
  values.merge(fitted.values);
  return values;
}

std::vector<std::string> arguments_of(const std::string& command, const Options& options) {
  std::vector<std::string> words{
      "voxfit", command, options.case_text ? "case.toml" : options.case_file, "-o", "again"};
  const auto add = [&](const char* flag, const auto& value) {
    words.insert(words.end(), {flag, fmt::to_string(value)});
  };
  for (const std::string& assignment : options.overrides) add("--set", assignment);
  if (options.seed) add("--seed", *options.seed);
  if (options.device != "auto") add("--device", options.device);
  if ((command == "solve" || command == "homogenise") && has_values(options))
    add("--from", options.values_file.value_or("values.json").string());
  if (options.probe_file) add("--probe", options.probe_file->string());
  if (options.probe_grid) add("--probe-grid", *options.probe_grid);
  if (options.noise > 0) add("--noise", options.noise);
  if (options.grid) add("--grid", *options.grid);
  if (options.sobol) add("--sobol", *options.sobol);
  if (options.table) add("--table", options.table->string());
  if (options.accuracy != Options{}.accuracy) add("--accuracy", options.accuracy);
  return words;
}

}  // namespace voxfit
