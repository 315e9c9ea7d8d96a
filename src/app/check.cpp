// The command that reads a case and solves nothing.
#include "src/app/request.hpp"
#include "src/app/run.hpp"
#include "src/base/errors.hpp"
#include "src/studies/fit.hpp"
#include "src/write/report/report.hpp"
#include "src/write/result_json.hpp"
#include "src/write/summary.hpp"

namespace voxfit {
namespace {

void publish_report(const Options& options, const Findings& findings, const SpecimenViews& views) {
  OutputFolder output(options.output.value());
  if (exists(output.path_of("result.json")))
    throw InputError(
        "{}: holds the results of a run, whose report would be lost; choose another folder",
        options.output->string());
  write_report(output.stage("report.html"), findings, views);
  output.publish();
}

Findings findings_of(const Options& options, Model model) {
  Findings findings{std::move(model), {}, arguments_of("check", options)};
  findings.result.command = "check";
  findings.result.warnings = findings.model.warnings;
  return findings;
}

/// Points in a wrong frame are an error, and that is when the picture helps most.
void show_refused(const Options& options, const Case& spec, const Inputs& inputs,
                  const InputError& error) {
  Case unmeasured = spec;
  for (LoadSpec& load : unmeasured.loads) {
    load.measured.reset();
    for (BoundarySpec& boundary : load.boundaries) boundary.measured = {};
  }
  Findings findings = findings_of(options, build_model(unmeasured, inputs));
  findings.result.fail(error.what());
  std::vector<Cloud> refused(spec.loads.size());
  for (Index l = 0; l < spec.loads.size(); ++l) {
    if (const auto& measured = spec.loads[l].measured)
      refused[l] = place_points(*measured, inputs.tables[l], findings.model.frame);
  }
  findings.model.spec = spec;
  publish_report(options, findings, draw_views(findings.model, refused));
}

Model build_or_show(const Options& options) {
  const Case spec = case_of(options);
  const Inputs inputs = read_inputs(spec, options.arrays);
  try {
    return build_model(spec, inputs);
  } catch (const InputError& error) {
    if (!options.output || !options.report) throw;
    show_refused(options, spec, inputs, error);
    throw InputError("{}. {} shows the points", error.what(),
                     (*options.output / "report.html").string());
  }
}

}  // namespace

Outcome check(const Options& options) {
  require_valid(options);
  limit_host_threads(options.threads);
  const auto findings = std::make_shared<Findings>(findings_of(options, build_or_show(options)));
  const Model& model = findings->model;
  const Work work = usual_work(model);
  if (work == Work::fit) require_fittable(model);
  require_memory(model, work, options);
  Job job;
  if (options.memory) job.resources.memory = *options.memory - memory_needed(model, work);
  const std::size_t factors = plan_factors(model, *kernels::open_cpu(options.threads), job);
  if (options.output && options.report) publish_report(options, *findings, draw_views(model));

  Outcome outcome = outcome_of(result_json(model, findings->result, {}));
  outcome.summary = describe(model, factors);
  outcome.findings = findings;
  return outcome;
}

}  // namespace voxfit
