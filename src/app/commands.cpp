#include "src/app/commands.hpp"

#include <unistd.h>

#include "src/app/devices.hpp"
#include "src/app/request.hpp"
#include "src/app/run.hpp"
#include "src/app/self_check.hpp"
#include "src/base/errors.hpp"
#include "src/base/names.hpp"
#include "src/diagnostics/boundary_checks.hpp"
#include "src/diagnostics/case_checks.hpp"
#include "src/examples/examples.hpp"
#include "src/maps/mapped_specimen.hpp"
#include "src/simulation/file_names.hpp"
#include "src/simulation/simulation.hpp"
#include "src/write/inp/model.hpp"
#include "src/write/map_results.hpp"
#include "src/write/probe_table.hpp"
#include "src/write/result_tables.hpp"
#include "src/write/stored_result.hpp"
#include "src/write/tensor_results.hpp"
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
  require_spared(options.values_file, result_file, options);
  if (!options.values_text || !options.output) return;
  const Path own = *options.output / result_file;
  if (exists(own) && read_file(own, SIZE_MAX) == *options.values_text)
    require_spared(own, result_file, options);
}

Design design_of(const Problem& problem, const Options& options) {
  require_spared(options.table, "sweep.csv", options);
  if (options.table) return Design::table(problem, *options.table, options.arrays);
  return options.grid ? Design::grid(problem, *options.grid)
                      : Design::sobol(problem, options.sobol.value_or(0));
}

/// A virtual experiment may be what makes the measurements that its case names.
void forget_missing_measurements(Case& spec, const Arrays& arrays) {
  for (LoadSpec& load : spec.loads) {
    if (!load.measured || arrays.contains(load.measured->file.filename()) ||
        exists(load.measured->file))
      continue;
    warn(spec.warnings, code::missing_measurements,
         "{} does not exist, so nothing is compared with it", load.measured->file.string());
    load.measured.reset();
  }
}

/// A simulation and an export need the measurements only to move a boundary.
void forget_idle_measurements(Case& spec) {
  const auto follows = [](const BoundarySpec& boundary) {
    return boundary.measured != Triple<bool>{} || boundary.is_platen();
  };
  for (LoadSpec& load : spec.loads) {
    if (std::ranges::none_of(load.boundaries, follows)) load.measured.reset();
  }
}

/// A simulation may replace an earlier one, but neither its own inputs nor a user's case.
void require_inputs_spared(const Simulation& simulation, const Analysis& analysis,
                           const Options& options) {
  for (const std::string& name : simulation.file_names()) {
    for (const Source& source : analysis.provenance.sources)
      require_spared(source.file, name.c_str(), options);
    require_spared(options.case_file, name.c_str(), options);
    require_spared(options.probe_file, name.c_str(), options);
    require_spared(options.values_file, name.c_str(), options);
  }
  const Path earlier = *options.output / simulated::case_file;
  std::error_code absent;
  if (exists(earlier, absent) && !exists(*options.output / simulated::truth_file, absent))
    throw InputError("{}: would be replaced, and is no simulation's; choose another folder",
                     earlier.string());
}

/// The case's materials with the options' values. Adds to the case's warnings.
std::vector<Material> take_values(const Options& options, Case& spec, bool reads_map = false) {
  require_fit_spared(options);
  const auto values = values_of(options, spec.warnings);
  std::vector<Material> materials = given_materials(spec, values);
  check_values(spec, values, spec.warnings);
  if (!reads_map) check_unfitted_maps(spec, spec.warnings);
  return materials;
}

Probes probes_of(const Options& options, const Specimen& specimen) {
  if (options.probe_file) return read_probes(*options.probe_file, options.arrays);
  if (options.probe_grid) return grid_probes(specimen, *options.probe_grid);
  return {};
}

void require_few_rows(const Case& spec, const Probes& probes) {
  constexpr Index most_rows = 1'000'000'000;
  for (const LoadSpec& load : spec.loads) {
    if (!load.time || load.time->steps * probes.size() <= most_rows) continue;
    throw InputError("{}: {} probes at {} steps make more than the limit of {} rows", load.where,
                     probes.size(), load.time->steps, most_rows);
  }
}

void require_inp(const Path& file) {
  const Path folder = file.has_parent_path() ? file.parent_path() : ".";
  std::error_code absent;
  if (file.extension() != ".inp" || is_directory(file, absent))
    throw InputError("{}: must be a file that ends in .inp, as Abaqus and CalculiX expect",
                     file.string());
  create_directories(folder, absent);
  if (access(folder.c_str(), W_OK | X_OK) != 0)
    throw InputError("{}: its folder cannot be written", file.string());
}

void keep_load(const std::string& name, Case& spec) {
  std::erase_if(spec.loads, [&](const LoadSpec& load) { return load.name != name; });
  if (spec.loads.empty())
    throw InputError("--load {}: {} has no such static load", name, spec.file.string());
}

/// The map.csv of the fit that the values come from, where the case has a map.
std::optional<Path> map_of(const Options& options, const Case& spec) {
  if (!spec.has_map() || !(options.values_file || options.values_text)) return std::nullopt;
  return options.values_file.value_or(result_file).replace_filename(map_file);
}

Outcome fit_and_publish(const Options& options, const fem::Launch& launch,
                        const std::function<void(const Analysis&)>& before_work) {
  Run run(options, launch, Command::fit);
  const auto truth =
      options.truth_file ? read_parameter_values(*options.truth_file) : ParameterValues{};
  if (!run.read(fitted_case_of(options))) return {};
  const Analysis& analysis = run.analysis();
  require_fittable(analysis.problem);
  const Identity identity = identity_of(analysis, options);
  before_work(analysis);
  run.prepare();
  if (const auto finished = run.open_checkpoint(identity)) return *finished;

  FitResult result = fit(analysis, run.device(), run.job());
  write_history(run.tables(), analysis.problem.parameters, result.search);
  if (result.posterior)
    write_posterior(run.tables(), analysis.problem.parameters, *result.posterior);
  if (result.mapped) write_map_table(run.tables(), *result.mapped);
  if (!result.front.empty()) write_front(run.tables(), analysis.problem, result.front);
  return run.publish(std::move(result), truth.values);
}

}  // namespace

Outcome fit(const Options& options, const std::function<void(const Analysis&)>& before_work) {
  return fit_and_publish(options, {}, before_work);
}
Outcome fit(const Options& options, const fem::Launch& launch) {
  return fit_and_publish(options, launch, [](const Analysis&) {});
}
Outcome fit(const Options& options) { return fit(options, fem::Launch{}); }
Outcome solve(const Options& options) { return solve(options, {}); }
Outcome sweep(const Options& options) { return sweep(options, {}); }

Outcome solve(const Options& options, const fem::Launch& launch) {
  Run run(options, launch, Command::solve);
  const bool probing = options.probe_file || options.probe_grid;
  Case spec = case_of(options);
  const std::vector<Material> materials = take_values(options, spec);
  if (probing) forget_missing_measurements(spec, options.arrays);
  if (!run.read(with_materials(spec, materials))) return {};
  const Analysis& analysis = run.analysis();
  const Probes probes = probes_of(options, *analysis.problem.specimen);
  require_few_rows(spec, probes);
  run.prepare();

  Noise noise(options.noise, options.seed.value_or(0));
  const auto stage = [&](const std::string& name) { return run.output().stage(name); };
  std::map<Index, TimeSeries> series;
  const auto observe = [&](Index load, Index step, fem::Newmark& state) {
    series
        .try_emplace(load, analysis.problem.experiments[load], materials,
                     probing ? &probes : nullptr, noise, options.output && options.fields, stage,
                     run.tables())
        .first->second.add(step, state);
  };
  SolveResult result = solve(analysis, materials, run.device(), run.job(), observe);
  if (has_values(options))
    warn_of_smoothed_boundaries(analysis.problem.experiments, result.warnings);
  for (Index l = 0; l < analysis.problem.experiments.size(); ++l) {
    if (series.contains(l)) {
      result.loads[l].history = series.at(l).finish();
    } else if (probing) {
      write_probes(
          run.tables()(analysis.problem.experiments[l].name() + ".probe", probe_headings()),
          probe(*analysis.problem.specimen, result.loads[l].displacements, probes, noise));
    }
  }
  return run.publish(std::move(result));
}

Outcome simulate(const Options& options, const Laboratory& laboratory) {
  if (!options.output) throw InputError("a simulation needs an output folder for its scans");
  if (options.noise > 0) throw InputError("--noise: a simulation's is --point-noise");
  Run run(options, {}, Command::solve);
  Case spec = static_case_of(options);
  const std::vector<Material> materials = take_values(options, spec);
  forget_idle_measurements(spec);
  run.read(with_materials(spec, materials));
  const Analysis& analysis = run.analysis();
  const Specimen& specimen = *analysis.problem.specimen;
  const Simulation simulation(spec, specimen, laboratory, options.seed.value_or(0),
                              probes_of(options, specimen));
  require_inputs_spared(simulation, analysis, options);
  run.prepare();

  SolveResult result = solve(analysis, materials, run.device(), run.job());
  simulation.write(result, run.output(), options.progress);
  Outcome outcome = run.publish(std::move(result));
  outcome.summary += simulation.summary();
  outcome.summary += fmt::format("{} is ready to fit. Its scans and measurements are synthetic.\n",
                                 (*options.output / simulated::case_file).string());
  return outcome;
}

Outcome homogenise(const Options& options, Conditions conditions) {
  Run run(options, {}, Command::solve);
  Case spec = homogenised_case_of(options, conditions);
  const std::vector<Material> materials = take_values(options, spec);
  run.read(with_materials(spec, materials));
  run.prepare();
  HomogeniseResult result = homogenise(run.analysis(), materials, run.device(), run.job());
  write_file(run.output().stage("material.toml"), material_lines(result));
  return run.publish(std::move(result));
}

Outcome export_model(const Options& options, const Path& file,
                     const std::optional<std::string>& load) {
  require_inp(file);
  Run run(options, {}, Command::solve);
  Case spec = static_case_of(options);
  if (load) keep_load(*load, spec);
  const std::optional<Path> map = map_of(options, spec);
  const std::vector<Material> materials = take_values(options, spec, map.has_value());
  forget_idle_measurements(spec);
  Case fixed = with_materials(spec, materials);
  for (Index m = 0; map && m < materials.size(); ++m)
    fixed.materials[m].map = spec.materials[m].map;
  run.read(std::move(fixed));
  const Problem& problem = run.analysis().problem;
  if (map)
    run.replace_specimen(read_mapped_specimen(*problem.specimen, materials, *map, options.arrays));
  run.prepare();

  SolveResult result = solve(run.analysis(), materials, run.device(), run.job());
  warn_of_smoothed_boundaries(problem.experiments, result.warnings);
  if (!problem.specimen->frame.axes.isIdentity(1e-6)) {
    warn(result.warnings, code::oblique_export,
         "the image is oblique, so x, y and z in {} run along its own axes, as its boundaries do",
         file.string());
  }
  options.progress("writing " + file.string());
  write_inp(file, problem, result);
  Outcome outcome = run.publish(std::move(result));
  outcome.summary += fmt::format("{} has this model\n", file.string());
  return outcome;
}

Outcome sweep(const Options& options, const fem::Launch& launch) {
  Run run(options, launch, Command::sweep);
  if (std::ranges::count(std::array{options.grid.has_value(), options.sobol.has_value(),
                                    options.table.has_value()},
                         true) != 1)
    throw InputError("a sweep needs exactly one of --grid N, --sobol N and --table FILE");
  if (!run.read(static_case_of(options))) return {};
  const Analysis& analysis = run.analysis();
  const Design design = design_of(analysis.problem, options);
  const Identity identity = identity_of(analysis, options, &design);
  run.prepare();
  if (const auto finished = run.open_checkpoint(identity)) return *finished;

  CsvWriter table = run.tables()("sweep", sweep_headings(analysis.problem));
  const auto write = [&](const Eigen::MatrixXd& rows) {
    for (const auto& row : rows.colwise()) table.add_row({row.begin(), row.end()});
  };
  SweepResult result = sweep(analysis, design, write, run.device(), run.job(), options.accuracy);
  table.finish();
  return run.publish(std::move(result));
}

Outcome make_example(const std::string& name, const Options& options) {
  require_valid(options);
  const kernels::HostThreads limit(options.threads);
  const Example* example = name == study_example ? nullptr : &find_example(name);
  const Path& folder = options.output.value();
  Warnings warnings;
  const auto device = open_device(options.device, options.threads, 0, warnings);
  Outcome outcome{.summary = {}, .warnings = texts_of(warnings)};
  if (example == nullptr) {
    write_study_example(folder, *device, options.seed.value_or(0), options.progress);
    outcome.summary = fmt::format(
        "{}: twelve bones in two groups, whose moduli differ by 10%\nThe measurements are "
        "synthetic.\n",
        (folder / "specimens.csv").string());
    return outcome;
  }
  write_example(*example, folder, *device, options.seed.value_or(0), options.progress);
  outcome.summary = fmt::format(
      "{}: {}\nThe measurements are synthetic, and made with the values in {}.\n",
      (folder / "case.toml").string(), example->summary, (folder / "truth.json").string());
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
      self_check_anew(*device);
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
