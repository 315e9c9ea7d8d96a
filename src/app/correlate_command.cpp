// The command that correlates scans and solves nothing.
#include "src/app/admission.hpp"
#include "src/app/devices.hpp"
#include "src/app/request.hpp"
#include "src/base/names.hpp"
#include "src/write/dvc_results.hpp"
#include "src/write/report/report.hpp"
#include "src/write/result_json.hpp"
#include "src/write/stored_result.hpp"
#include "src/write/summary.hpp"
#include "voxfit/voxfit.hpp"

namespace voxfit {

Outcome correlate(const Options& options) {
  const Stopwatch watch;
  require_valid(options);
  const kernels::HostThreads limit(options.threads);
  const Case spec = correlated_case_of(options);
  const Inputs inputs = read_inputs(spec, options.arrays);
  Segmented segmented = Admission(spec, Command::solve, options.arrays)
                            .segment(inputs, {{}, options.progress}, limit_of_mesh(options));
  CorrelateResult result;
  const auto device = open_device(options.device, options.threads, 0, result.warnings);
  result.device = device->name();
  result.seconds.read = watch.seconds();
  const auto findings = std::make_shared<Findings>(
      set_up(spec, inputs, std::move(segmented), {}, {device.get(), options.progress}));
  append(result.warnings, findings->analysis.warnings);
  result.seconds.solve = watch.seconds() - result.seconds.read;
  findings->result = std::move(result);
  findings->arguments = arguments_of("correlate", options);

  OutputFolder output = options.output ? OutputFolder(*options.output) : OutputFolder();
  std::map<std::string, Columns> tables;
  const auto open = [&](const std::string& name, const std::vector<std::string>& headings) {
    return CsvWriter(output.stage(name + ".csv"), headings,
                     options.keep_tables ? &tables[name] : nullptr);
  };
  for (const Experiment& load : findings->problem().experiments) {
    write_dvc_table(open, load);
    if (options.output && options.fields) write_dvc_fields(output, load);
  }
  if (options.output && options.report)
    write_report(output.stage(report_file), *findings, draw_views(findings->problem()));
  Seconds& seconds = findings->record().seconds;
  seconds.total = watch.seconds();
  seconds.write = seconds.total - seconds.read - seconds.solve;
  Outcome outcome = outcome_of(result_json(*findings, output.names()));
  write_file(output.stage(result_file), outcome.json);
  output.publish();
  outcome.summary = summarise(*findings, {});
  outcome.tables = std::move(tables);
  outcome.findings = findings;
  return outcome;
}

}  // namespace voxfit
