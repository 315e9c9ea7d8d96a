#include "src/commands.hpp"

#include "src/devices.hpp"
#include "src/errors.hpp"
#include "src/examples/examples.hpp"
#include "src/fit/fit.hpp"
#include "src/full_model.hpp"
#include "src/io/result_json.hpp"
#include "src/io/result_tables.hpp"
#include "src/io/time_series.hpp"
#include "src/run.hpp"
#include "src/self_check.hpp"
#include "src/summary.hpp"
#include "src/sweep/sweep.hpp"

namespace voxfit {
namespace {

std::map<std::string, double> read_values(const Options& options) {
  return options.values ? read_parameter_values(*options.values) : std::map<std::string, double>{};
}

Design design_of(const Model& model, const Options& options) {
  if (options.table) return Design::table(model, *options.table);
  return options.grid ? Design::grid(model, *options.grid)
                      : Design::sobol(model, options.sobol.value_or(0));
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

Case without_histories(Case spec) {
  const auto timed = [](const LoadSpec& load) { return load.time.has_value(); };
  if (std::ranges::all_of(spec.loads, timed))
    throw InputError("{}: every load is a time history, and only `voxfit solve` follows one",
                     spec.file.string());
  for (const LoadSpec& load : spec.loads) {
    if (timed(load))
      spec.warnings.push_back(fmt::format(
          "{} is left out, since only `voxfit solve` follows a time history", load.where));
  }
  std::erase_if(spec.loads, timed);
  return spec;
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

Report run_fit(const Options& options) {
  Run run(options);
  std::vector<std::string> overrides = options.overrides;
  if (options.seed) overrides.push_back(fmt::format("search.seed={}", *options.seed));
  const auto known = read_values(options);
  Model model = read_model(without_histories(read_case(options.case_file, overrides)));
  require_fittable(model);
  const Checksum inputs = checksum_of(model);
  if (!run.prepare(model, Work::fit)) return {};
  if (const auto finished = run.open_checkpoint(inputs)) return *finished;

  Result result = fit(model, run.device(), run.job());
  write_history(run.output().stage("history.csv"), model, result);
  if (result.posterior)
    write_posterior(run.output().stage("posterior.csv"), model, *result.posterior);
  if (!result.front.empty()) write_front(run.output().stage("pareto.csv"), model, result.front);
  return run.publish(result, known);
}

Report run_solve(const Options& options) {
  Run run(options);
  const bool probing = options.probe_file || options.probe_grid;
  if (options.noise > 0 && !probing) throw InputError("--noise: needs --probe or --probe-grid");
  Case spec = read_case(options.case_file, options.overrides);
  const std::vector<Material> materials = given_materials(spec, read_values(options));
  if (probing) forget_missing_measurements(spec);
  Model model = read_model(with_materials(spec, materials));
  Probes probes;
  if (options.probe_file) probes = read_probes(*options.probe_file);
  if (options.probe_grid) probes = grid_probes(model, *options.probe_grid);
  require_few_rows(model, probes);
  if (!run.prepare(model, Work::solve)) return {};

  Noise noise(options.noise, options.seed.value_or(0));
  const auto stage = [&](const std::string& name) { return run.output().stage(name); };
  std::map<Index, TimeSeries> series;
  const auto observe = [&](Index load, Index step, fem::Newmark& state) {
    series
        .try_emplace(load, model, load, materials, probing ? &probes : nullptr, noise,
                     options.fields, stage)
        .first->second.add(step, state);
  };
  Result result = solve(model, materials, run.device(), run.job(), observe);
  for (Index l = 0; l < model.loads.size(); ++l) {
    if (series.contains(l)) {
      series.at(l).finish();
    } else if (probing) {
      write_probes(stage(model.loads[l].name + ".probe.csv"),
                   probe(model, result.loads[l].displacements, probes, noise));
    }
  }
  return run.publish(result);
}

Report run_sweep(const Options& options) {
  Run run(options);
  if (std::ranges::count(std::array{options.grid.has_value(), options.sobol.has_value(),
                                    options.table.has_value()},
                         true) != 1)
    throw InputError("a sweep needs exactly one of --grid N, --sobol N and --table FILE");
  Model model = read_model(without_histories(read_case(options.case_file, options.overrides)));
  const Design design = design_of(model, options);
  const double accuracy = options.accuracy.value_or(default_sweep_accuracy);
  if (options.table && exists(options.output / "sweep.csv") &&
      equivalent(*options.table, options.output / "sweep.csv"))
    throw InputError("{}: would be replaced by this sweep's own rows; choose another folder",
                     options.table->string());
  const Checksum inputs = checksum(checksum_of(model), design.identity(), accuracy);
  if (!run.prepare(model, Work::sweep)) return {};
  if (const auto finished = run.open_checkpoint(inputs)) return *finished;

  CsvWriter table(run.output().stage("sweep.csv"), sweep_headings(model));
  const auto write = [&](const Eigen::MatrixXd& rows) {
    for (const auto& row : rows.colwise()) table.add_row({row.begin(), row.end()});
  };
  Result result = sweep(model, design, write, run.device(), run.job(), accuracy);
  table.finish();
  return run.publish(result);
}

Report run_check(const Options& options) {
  limit_host_threads(options.threads);
  Model model = read_model(read_case(options.case_file, options.overrides));
  if (usual_work(model) == Work::fit) require_fittable(model);
  require_memory(model, usual_work(model), options);
  Job job;
  if (options.memory)
    job.resources.memory = *options.memory - memory_needed(model, usual_work(model));
  const std::size_t factors = plan_factors(model, *kernels::open_cpu(options.threads), job);
  return {describe(model, factors), model.warnings};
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
  if (!fem::built_with_mpi()) listing += "no ranks: this build has no MPI\n";
  return all_passed;
}

}  // namespace voxfit
