// The command that reads a case and solves nothing.
#include "src/app/admission.hpp"
#include "src/app/devices.hpp"
#include "src/app/request.hpp"
#include "src/base/errors.hpp"
#include "src/base/names.hpp"
#include "src/write/description.hpp"
#include "src/write/report/report.hpp"
#include "src/write/result_json.hpp"
#include "src/write/stored_result.hpp"
#include "voxfit/voxfit.hpp"

namespace voxfit {
namespace {

void publish_report(const Options& options, const Findings& findings, const SpecimenViews& views) {
  OutputFolder output(options.output.value());
  if (exists(output.path_of(result_file)))
    throw InputError(
        "{}: holds the results of a run, whose report would be lost; choose another folder",
        options.output->string());
  write_report(output.stage(report_file), findings, views);
  output.publish();
}

/// Points in a wrong frame are an error, and that is when the picture helps most.
void show_refused(const Options& options, const Case& spec, const Inputs& inputs,
                  Segmented segmented, const InputError& error) {
  Case unmeasured = spec;
  for (LoadSpec& load : unmeasured.loads) {
    load.measured.reset();
    for (BoundarySpec& boundary : load.boundaries) boundary.measured = {};
  }
  Findings findings{
      set_up(unmeasured, inputs, std::move(segmented)), {}, arguments_of("check", options)};
  findings.record().warnings = findings.analysis.warnings;
  findings.record().fail(code::misplaced_points, "{}", error.what());
  std::vector<Cloud> refused(spec.loads.size());
  for (Index l = 0; l < spec.loads.size(); ++l) {
    if (const auto& measured = spec.loads[l].measured)
      refused[l] = place_points(*measured, inputs.tables[l], findings.problem().specimen->frame);
  }
  findings.analysis.spec = spec;
  for (Index l = 0; l < spec.loads.size(); ++l)
    findings.analysis.problem.experiments[l].spec = spec.loads[l];
  publish_report(options, findings, draw_views(findings.problem(), refused));
}

Analysis set_up_or_show(const Options& options) {
  const Case spec = checked_case_of(options);
  const Inputs inputs = read_inputs(spec, options.arrays);
  const Segmented segmented = Admission(spec, Command::solve, options.arrays)
                                  .segment(inputs, {{}, options.progress}, limit_of_mesh(options));
  try {
    return set_up(spec, inputs, segmented);
  } catch (const InputError& error) {
    if (!options.output || !options.report || spec.has_scans()) throw;
    show_refused(options, spec, inputs, segmented, error);
    throw InputError("{}. {} shows the points", error.what(),
                     (*options.output / report_file).string());
  }
}

}  // namespace

Outcome check(const Options& options) {
  require_valid(options);
  const kernels::HostThreads limit(options.threads);
  const auto findings = std::make_shared<Findings>(set_up_or_show(options));
  findings->arguments = arguments_of("check", options);
  const Analysis& analysis = findings->analysis;
  const Command usual = usual_command(analysis.problem);
  if (options.memory)
    Admission(analysis.spec, usual, options.arrays).require(analysis, allowed_by(options));
  Job job;
  if (options.memory) job.resources.memory = *options.memory - memory_needed(analysis, usual);
  const CheckResult result = check(analysis, *kernels::open_cpu(options.threads), job);
  findings->result = result;
  if (options.output && options.report)
    publish_report(options, *findings, draw_views(analysis.problem));

  Outcome outcome = outcome_of(result_json(*findings, {}));
  outcome.summary = describe(analysis.problem) + describe_memory(analysis, result.factor_bytes);
  outcome.findings = findings;
  return outcome;
}

}  // namespace voxfit
