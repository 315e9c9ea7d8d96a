#include "src/app/commands.hpp"

#include "src/app/devices.hpp"
#include "src/app/request.hpp"
#include "src/app/run.hpp"
#include "src/app/self_check.hpp"
#include "src/base/errors.hpp"
#include "src/diagnostics/experiment_checks.hpp"
#include "src/examples/examples.hpp"
#include "src/problem/full_problem.hpp"
#include "src/studies/fit.hpp"
#include "src/studies/sweep.hpp"
#include "src/write/result_json.hpp"
#include "src/write/result_tables.hpp"
#include "src/write/time_series.hpp"

namespace voxfit {
namespace {

void require_spared(const std::optional<Path>& input, const char* result, const Options& options) {
  std::error_code absent;
  if (!input || !options.output || !equivalent(*input, *options.output / result, absent)) return;
  throw InputError("{}: would be replaced by this run's own; choose another folder",
                   input->string());
}

void require_fit_spared(const Options& options) {
  require_spared(options.values_file, "result.json", options);
  if (!options.values_text || !options.output) return;
  const Path own = *options.output / "result.json";
  if (exists(own) && read_file(own, SIZE_MAX) == *options.values_text)
    require_spared(own, "result.json", options);
}

Design design_of(const Model& model, const Options& options) {
  require_spared(options.table, "sweep.csv", options);
  if (options.table) return Design::table(model, *options.table, options.arrays);
  return options.grid ? Design::grid(model, *options.grid)
                      : Design::sobol(model, options.sobol.value_or(0));
}

/// A virtual experiment may be what makes the measurements that its case names.
void forget_missing_measurements(Case& spec, const Arrays& arrays) {
  for (LoadSpec& load : spec.loads) {
    if (!load.measured || arrays.contains(load.measured->file.filename()) ||
        exists(load.measured->file))
      continue;
    spec.warnings.push_back(fmt::format("{} does not exist, so nothing is compared with it",
                                        load.measured->file.string()));
    load.measured.reset();
  }
}

void require_few_rows(const Model& model, const Probes& probes) {
  constexpr Index most_rows = 1'000'000'000;
  for (const LoadSpec& load : model.spec.loads) {
    if (!load.time || load.time->steps * probes.size() <= most_rows) continue;
    throw InputError("{}: {} probes at {} steps make more than the limit of {} rows", load.where,
                     probes.size(), load.time->steps, most_rows);
  }
}

}  // namespace

Outcome fit(const Options& options) { return fit(options, {}); }
Outcome solve(const Options& options) { return solve(options, {}); }
Outcome sweep(const Options& options) { return sweep(options, {}); }

Outcome fit(const Options& options, const fem::Launch& launch) {
  Run run(options, launch, Work::fit);
  const auto truth =
      options.truth_file ? read_parameter_values(*options.truth_file) : ParameterValues{};
  std::vector<std::string> seeded;
  if (options.seed) seeded.push_back(fmt::format("search.seed={}", *options.seed));
  const Model& model = run.read(static_case_of(options, seeded));
  require_fittable(model);
  const Checksum inputs = checksum_of(model);
  if (!run.prepare()) return {};
  if (const auto finished = run.open_checkpoint(inputs)) return *finished;

  Result result = fit(model, run.device(), run.job());
  write_history(run.tables(), model, result);
  if (result.posterior) write_posterior(run.tables(), model, *result.posterior);
  if (!result.front.empty()) write_front(run.tables(), model, result.front);
  return run.publish(std::move(result), truth.values);
}

Outcome solve(const Options& options, const fem::Launch& launch) {
  Run run(options, launch, Work::solve);
  const bool probing = options.probe_file || options.probe_grid;
  Case spec = case_of(options);
  require_fit_spared(options);
  const auto values = values_of(options, spec.warnings);
  const std::vector<Material> materials = given_materials(spec, values);
  doubt_values(spec, values, spec.warnings);
  if (probing) forget_missing_measurements(spec, options.arrays);
  const Model& model = run.read(with_materials(spec, materials));
  Probes probes;
  if (options.probe_file) probes = read_probes(*options.probe_file, options.arrays);
  if (options.probe_grid) probes = grid_probes(model, *options.probe_grid);
  require_few_rows(model, probes);
  if (!run.prepare()) return {};

  Noise noise(options.noise, options.seed.value_or(0));
  const auto stage = [&](const std::string& name) { return run.output().stage(name); };
  std::map<Index, TimeSeries> series;
  const auto observe = [&](Index load, Index step, fem::Newmark& state) {
    series
        .try_emplace(load, model, load, materials, probing ? &probes : nullptr, noise,
                     options.output && options.fields, stage, run.tables())
        .first->second.add(step, state);
  };
  Result result = solve(model, materials, run.device(), run.job(), observe);
  if (!values.empty()) doubt_smoothed_ends(model, result.warnings);
  for (Index l = 0; l < model.loads.size(); ++l) {
    if (series.contains(l)) {
      result.loads[l].history = series.at(l).finish();
    } else if (probing) {
      write_probes(run.tables()(model.loads[l].name + ".probe", probe_headings()),
                   probe(model, result.loads[l].displacements, probes, noise));
    }
  }
  return run.publish(std::move(result));
}

Outcome sweep(const Options& options, const fem::Launch& launch) {
  Run run(options, launch, Work::sweep);
  if (std::ranges::count(std::array{options.grid.has_value(), options.sobol.has_value(),
                                    options.table.has_value()},
                         true) != 1)
    throw InputError("a sweep needs exactly one of --grid N, --sobol N and --table FILE");
  const Model& model = run.read(static_case_of(options));
  const Design design = design_of(model, options);
  const Checksum inputs = checksum(checksum_of(model), design.identity(), options.accuracy);
  if (!run.prepare()) return {};
  if (const auto finished = run.open_checkpoint(inputs)) return *finished;

  CsvWriter table = run.tables()("sweep", sweep_headings(model));
  const auto write = [&](const Eigen::MatrixXd& rows) {
    for (const auto& row : rows.colwise()) table.add_row({row.begin(), row.end()});
  };
  Result result = sweep(model, design, write, run.device(), run.job(), options.accuracy);
  table.finish();
  return run.publish(std::move(result));
}

Outcome make_example(const std::string& name, const Options& options) {
  require_valid(options);
  limit_host_threads(options.threads);
  const Example& example = find_example(name);
  const Path& folder = options.output.value();
  Outcome outcome;
  const auto device = open_device(options.device, options.threads, 0, outcome.warnings);
  write_example(example, folder, *device, options.seed.value_or(0), options.progress);
  outcome.summary = fmt::format(
      "{}: {}\nThe measurements are synthetic, and made with the values in {}.\n",
      (folder / "case.toml").string(), example.summary, (folder / "truth.json").string());
  return outcome;
}

bool list_devices(const Options& options, std::string& listing) {
  require_valid(options);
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
  if (!fem::built_with_mpi()) listing += "no ranks: this build has no MPI\n";
  return all_passed;
}

}  // namespace voxfit
