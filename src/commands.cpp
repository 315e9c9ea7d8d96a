#include "src/commands.hpp"

#include "src/devices.hpp"
#include "src/errors.hpp"
#include "src/examples/examples.hpp"
#include "src/fit/fit.hpp"
#include "src/full_model.hpp"
#include "src/io/result_json.hpp"
#include "src/io/result_tables.hpp"
#include "src/io/run_file.hpp"
#include "src/io/vti.hpp"
#include "src/memory.hpp"
#include "src/probes.hpp"
#include "src/summary.hpp"

namespace voxfit {
namespace {

std::map<std::string, double> read_values(const Options& options) {
  return options.values ? read_parameter_values(*options.values) : std::map<std::string, double>{};
}

void require_memory(const Model& model, std::size_t needed, std::size_t limit,
                    const char* limit_name) {
  if (needed <= limit) return;
  throw InputError(
      "{}: the model needs about {} MiB, and {} {} MiB; use image.crop or image.coarsen",
      model.spec.file.string(), needed >> 20, limit_name, limit >> 20);
}

std::unique_ptr<kernels::Device> device_for(Model& model, bool fitting, const Options& options) {
  const std::size_t needed = memory_needed(model, fitting);
  if (options.memory) require_memory(model, needed, *options.memory, "--memory allows");
  auto device = open_device(options.device, options.threads, needed, model.warnings);
  if (!device->is_gpu()) require_memory(model, needed, device->memory(), "this machine has");
  return device;
}

/// Writes the files that a solve and a fit share, result.json last.
Report publish(const Model& model, Result& result, OutputFolder& output, const Options& options,
               const Stopwatch& since_start, const std::map<std::string, double>& known = {}) {
  for (Index l = 0; l < model.loads.size(); ++l) {
    const Load& load = model.loads[l];
    if (load.comparison.value_count() > 0) {
      write_residuals(output.stage(load.name + ".residuals.csv"), model, load,
                      result.loads[l].misfit);
    }
    if (!options.fields) continue;
    options.progress(fmt::format("writing {}.vti", load.name));
    write_vti(output.stage(load.name + ".vti"), model, result.materials,
              result.loads[l].displacements);
  }
  Seconds& seconds = result.seconds;
  seconds.total = since_start.seconds();
  seconds.write = seconds.total - seconds.read - seconds.setup - seconds.solve;
  const std::vector<std::string> files = output.names();
  write_result(output.stage("result.json"), model, result, files);
  output.publish();
  return {summarise(model, result, known), result.warnings, result.converged};
}

/// A virtual experiment may be what makes the measurements that its case names.
void forget_missing_measurements(Case& spec) {
  for (LoadSpec& load : spec.loads) {
    if (!load.measured || exists(load.measured->file)) continue;
    spec.warnings.push_back(fmt::format("{} does not exist, so nothing is compared with it",
                                        load.measured->file.string()));
    load.measured.reset();
  }
}

}  // namespace

Report run_fit(const Options& options) {
  const Stopwatch since_start;
  limit_host_threads(options.threads);
  std::vector<std::string> overrides = options.overrides;
  if (options.seed) overrides.push_back(fmt::format("search.seed={}", *options.seed));
  const auto known = read_values(options);
  Model model = read_model(read_case(options.case_file, overrides));
  require_fittable(model);
  const auto device = device_for(model, true, options);
  OutputFolder output(options.output);
  const double reading = since_start.seconds();

  Result result = fit(model, *device, options.progress);
  result.seconds.read = reading;
  write_history(output.stage("history.csv"), model, result);
  write_run(output.stage("run.h5"), model, result);
  return publish(model, result, output, options, since_start, known);
}

Report run_solve(const Options& options) {
  const Stopwatch since_start;
  limit_host_threads(options.threads);
  const bool probing = options.probe_file || options.probe_grid;
  if (options.noise > 0 && !probing) throw InputError("--noise: needs --probe or --probe-grid");
  Case spec = read_case(options.case_file, options.overrides);
  const std::vector<Material> materials = given_materials(spec, read_values(options));
  if (probing) forget_missing_measurements(spec);
  Model model = read_model(with_materials(spec, materials));
  Probes probes;
  if (options.probe_file) probes = read_probes(*options.probe_file);
  if (options.probe_grid) probes = grid_probes(model, *options.probe_grid);
  const auto device = device_for(model, false, options);
  OutputFolder output(options.output);
  const double reading = since_start.seconds();

  Result result = solve(model, materials, *device, options.progress);
  result.seconds.read = reading;
  Noise noise(options.noise, options.seed.value_or(0));
  for (Index l = 0; l < model.loads.size() && probing; ++l) {
    write_probes(output.stage(model.loads[l].name + ".probe.csv"),
                 probe(model, result.loads[l].displacements, probes, noise));
  }
  return publish(model, result, output, options, since_start);
}

Report run_check(const Options& options) {
  limit_host_threads(options.threads);
  Model model = read_model(read_case(options.case_file, options.overrides));
  const auto is_measured = [](const Load& load) { return !load.comparison.empty(); };
  const bool fitting = model.parameters.size() > 0 && std::ranges::any_of(model.loads, is_measured);
  if (fitting) require_fittable(model);
  if (options.memory)
    require_memory(model, memory_needed(model, fitting), *options.memory, "--memory allows");
  return {describe(model), model.warnings};
}

Report run_example(const std::string& name, const Options& options) {
  limit_host_threads(options.threads);
  const Example& example = find_example(name);
  Report report;
  const auto device = open_device(options.device, options.threads, 0, report.warnings);
  write_example(example, options.output, *device, options.seed.value_or(0), options.progress);
  report.summary =
      fmt::format("{}: {}\nThe measurements are synthetic, and made with the values in {}.\n",
                  (options.output / "case.toml").string(), example.summary,
                  (options.output / "truth.json").string());
  return report;
}

bool list_devices(const Options& options, std::string& listing) {
  const Gpus gpus = cuda_gpus();
  bool all_passed = true;
  for (int index = -1; index < gpus.count; ++index) {
    listing += index < 0 ? "cpu: " : fmt::format("cuda:{}: ", index);
    try {
      const auto device = index < 0 ? kernels::open_cpu(options.threads) : gpus.open(index);
      listing += fmt::format("{}, {} MiB; ", device->description(), device->memory() >> 20);
      self_check(*device);
      listing += "self-check passed\n";
    } catch (const kernels::DeviceError& error) {
      listing += fmt::format("{}\n", error.what());
      all_passed = false;
    }
  }
  if (gpus.count == 0) listing += fmt::format("no GPU: {}\n", gpus.why_none);
  return all_passed;
}

}  // namespace voxfit
