#include "src/app/run.hpp"

#include <mutex>
#include <set>

#include "kernels/runtime/machine.hpp"
#include "src/app/request.hpp"
#include "src/app/sharing.hpp"
#include "src/app/workload.hpp"
#include "src/base/memory_use.hpp"
#include "src/base/names.hpp"
#include "src/diagnostics/case_checks.hpp"
#include "src/job/ranks.hpp"
#include "src/write/dvc_results.hpp"
#include "src/write/report/report.hpp"
#include "src/write/result_json.hpp"
#include "src/write/result_tables.hpp"
#include "src/write/stored_result.hpp"
#include "src/write/summary.hpp"

namespace voxfit {

Run::Run(const Options& options, const fem::Launch& launch, Command command)
    : options_(&options), launch_(launch), command_(command), threads_(options.threads) {
  require_valid(options);
  if (threads_ == 0 && launch.places > 1) threads_ = kernels::usable_threads(launch.places);
  host_threads_.emplace(threads_);
  // A long loop repeats the last line, since that call is where the host can stop the run.
  const auto last = std::make_shared<std::pair<std::mutex, std::string>>();
  job_.progress = [last, report = options.progress](const std::string& line) {
    report(line);
    const std::scoped_lock lock(last->first);
    last->second = line;
  };
  job_.heed = [last, report = options.progress, watch = Stopwatch()]() mutable {
    constexpr double seconds_between = 0.1;
    if (watch.seconds() < seconds_between) return;
    watch.lap();
    std::unique_lock lock(last->first);
    const std::string line = last->second;
    lock.unlock();
    report(line);
  };
  if (!options.time_limit) return;
  const std::chrono::duration<double> limit(std::min(*options.time_limit, 1e9));
  job_.deadline = job_.now() + std::chrono::duration_cast<fem::Clock::duration>(limit);
}

MemoryLimit Run::machine_limit() const {
  return {kernels::usable_memory(launch_.places), "this machine has"};
}

/// Before the device is known. Beside a GPU, the host holds under a third of a run's memory.
MemoryLimit Run::limit_of_host() const {
  MemoryLimit limit = machine_limit();
  if (options_->device != "cpu" && kernels::may_have_cuda())
    limit = {3 * limit.bytes, "this machine can give a GPU"};
  return options_->memory && *options_->memory < limit.bytes ? allowed_by(*options_) : limit;
}

void Run::require_memory(const MemoryLimit& limit) const {
  Admission(analysis().spec, command_, options_->arrays, analysis().problem.mesh().comm().size())
      .require(analysis(), limit);
}

bool Run::read(Case spec) {
  if (command_ == Command::sweep) {
    check_unfitted_maps(spec, spec.warnings);
    for (MaterialSpec& material : spec.materials) material.map.reset();
  }
  // These give chi2 by the reduced model alone, which would be that of the pools.
  if (command_ == Command::sweep || spec.search.algorithm == ea::Algorithm::nsga2) {
    for (LoadSpec& load : spec.loads) {
      if (load.measured) load.measured->pool = false;
    }
  }
  const bool idle = !launch_.comm.alone() && leaves_ranks_idle(spec, command_);
  if (idle && !launch_.comm.leads()) return false;
  const fem::Communicator readers = idle ? fem::Communicator() : launch_.comm;
  const bool may_split = command_ == Command::solve || spec.solver.split.value_or(spec.may_split());
  const Inputs inputs = read_inputs(spec, options_->arrays);
  Segmented segmented = Admission(spec, command_, options_->arrays, may_split ? readers.size() : 1)
                            .segment(inputs, {readers, options_->progress}, limit_of_host());
  const auto splitters = share_out(readers, command_, spec, segmented, job_);
  if (!splitters) return false;
  job_.progress("meshing");
  // Ranks must get the same numbers, and their devices are compared only later.
  Warnings told_later;
  const bool correlates = spec.has_scans() && readers.alone();
  const auto device = open_device(
      correlates ? device_for(options_->device, correlation_seconds(spec, segmented.whole.elements))
                 : "cpu",
      threads_, 0, told_later);
  findings_ = std::make_shared<Findings>(
      set_up(spec, inputs, std::move(segmented), *splitters, {device.get(), job_.progress}));
  findings_->arguments =
      arguments_of(name_of(spec.homogenised ? Command::homogenise : command_), *options_);
  if (spec.homogenised) {
    findings_->arguments.insert(
        findings_->arguments.end(),
        {"--conditions", conditions_names[static_cast<Index>(*spec.homogenised)]});
  }
  findings_->seed = command_ == Command::fit ? spec.search.seed : options_->seed.value_or(0);
  if (idle) {
    warn(findings_->analysis.warnings, code::idle_ranks,
         "only the first rank solves, since only multigrid and substructuring split a model");
  }
  return true;
}

void Run::prepare() {
  if (options_->memory) require_memory(allowed_by(*options_));
  open();
  if (command_ != Command::solve) require_alike(job_.comm, device());
  if (!device().is_gpu()) require_memory(machine_limit());

  const std::size_t needed = memory_needed(analysis(), command_);
  const std::size_t machine = machine_limit().bytes;
  // Batches get half of what is left, since the estimate of the rest may be low.
  if (options_->memory) job_.spare_memory = (*options_->memory - needed) / 2;
  job_.resources.memory = std::max(options_->memory.value_or(machine), needed) - needed;
  // Factors that cannot fit must be refused before a new checkpoint replaces the folder's. A solve
  // has no checkpoint, and plans them itself.
  if (command_ != Command::solve) plan_factors(analysis().problem, device(), job_);
  if (options_->output) {
    output_.emplace(*options_->output, job_.comm.leads());
  } else {
    output_.emplace();
  }
  // The host's cores are idle beside a GPU.
  if (device().is_gpu() && writes_fields() && job_.comm.alone() && !analysis().spec.has_map()) {
    job_.solved = [this](const auto&... solved) { field_files_.start(output(), solved...); };
  }
  reading_ = since_start_.seconds();
}

void Run::open() {
  const Case& spec = analysis().spec;
  const bool substructured = spec.solver.options.method == fem::Method::substructure;
  // Each further GPU costs its start and its self-check.
  Index most = command_ == Command::sweep || spec.search.in_full ? fem::no_id : 1;
  if (command_ == Command::solve) most = std::max<Index>(spec.loads.size(), 1);
  if (substructured) most = fem::no_id;
  // Ranks may have unequally many threads, and must take the same kind of device.
  const double seconds =
      job_.comm.sum(solving_seconds(analysis(), command_)) / static_cast<double>(job_.comm.size());
  const std::string choice = device_for(options_->device, seconds);
  const auto find_gpus = [&] {
    const bool chosen = launch_.comm.alone() || options_->device.starts_with("cuda:");
    return chosen ? cuda_gpus() : one_of(cuda_gpus(), launch_.place);
  };
  try {
    devices_ = open_devices(choice, threads_, gpu_memory_needed(analysis(), command_), most,
                            findings_->analysis.warnings, find_gpus);
  } catch (const GpuTooSmall& gpu) {
    require_memory({gpu.free_bytes, gpu.name + " has", true});
    throw;
  }
  if (substructured && device().is_gpu() && options_->device == "auto")
    devices_.push_back(kernels::open_cpu(threads_));
  for (Index i = 1; i < devices_.size(); ++i)
    (substructured ? job_.resources.helpers : job_.helpers).push_back(devices_[i].get());
}

std::optional<Outcome> Run::open_checkpoint(const Identity& identity) {
  if (!options_->output) return std::nullopt;
  // The first rank decides. The others wait for that, and so for its lock on the folder.
  const fem::Communicator& comm = job_.comm;
  std::vector<Checksum> stored;
  if (comm.leads() && options_->resume) {
    if (const auto found = Checkpoint::find(output(), identity)) stored.push_back(*found);
  }
  stored = comm.gather(std::move(stored));
  const bool resume = !stored.empty();
  const Checksum inputs = resume ? stored[0] : identity.checksum;
  std::optional<Outcome> finished;
  if (resume && comm.leads() && Checkpoint::closed(output()))
    finished = read_finished(output().path_of(result_file), inputs);
  if (finished) {
    finished->summary = fmt::format("nothing to resume: {} has the results of the whole run\n",
                                    options_->output->string());
    warn_of_missing_files(*finished);
  }
  if (comm.any(finished.has_value())) return finished.value_or(Outcome{});
  checkpoint_.emplace(analysis(), output(), inputs, resume, comm).serve(job_);
  return std::nullopt;
}

/// A complete run is not repeated for files that its folder lacks, since a time limit might then
/// leave a worse result in its place.
void Run::warn_of_missing_files(Outcome& finished) {
  const std::vector<std::string> written = files_of(finished);
  std::set<std::string> wanted(written.begin(), written.end());
  const auto want = [&](const std::string& name, bool asked) {
    wanted.erase(name);
    if (asked) wanted.insert(name);
  };
  want(report_file, reports());
  for (const Experiment& load : analysis().problem.experiments)
    want(fields_file(load.name()), options_->fields && command_ == Command::fit);
  for (const std::string& name : written) {
    if (exists(output().path_of(name))) wanted.erase(name);
  }
  if (wanted.empty()) return;
  Warnings warnings;
  warn(warnings, code::missing_files,
       "the folder lacks this run's {}, and a file of such a name is an earlier run's; run without "
       "--resume to write them",
       fmt::join(wanted, ", "));
  add_warnings(warnings, finished);
}

OpenTable Run::tables() {
  return [this](const std::string& name, const std::vector<std::string>& headings) {
    return CsvWriter(output().stage(name + ".csv"), headings,
                     options_->keep_tables ? &tables_[name] : nullptr);
  };
}

void Run::write_loads() {
  for (const Experiment& load : analysis().problem.experiments) {
    if (!load.dvc) continue;
    write_dvc_table(tables(), load);
    if (options_->output && options_->fields) write_dvc_fields(output(), load);
  }
  const Solution& result = findings_->solution();
  for (Index l = 0; l < result.loads.size(); ++l) {
    const Experiment load = analysis().problem.experiments[l].as_shown();
    if (load.observation->size() > 0)
      write_residuals(tables(), load, result.loads[l].point_misfit());
    if (!writes_fields() || !job_.spread.leads()) continue;
    job_.progress(fmt::format("writing {}", fields_file(load.name())));
    field_files_.finish(output(), load, result.materials, result.loads[l]);
  }
}

void Run::stop_clock() {
  Seconds& seconds = findings_->record().seconds;
  seconds.read = reading_;
  seconds.total = since_start_.seconds();
  seconds.write = seconds.total - seconds.read - seconds.setup - seconds.solve;
}

Outcome Run::publish(AnyResult result, const std::map<std::string, double>& known) {
  findings_->result = std::move(result);
  Record& record = findings_->record();
  if (const FitResult* fit = findings_->fit()) {
    for (const CameraOffset& camera : fit->cameras)
      findings_->analysis.problem.experiments[camera.load].observation = camera.observation;
    if (fit->mapped) replace_specimen(fit->mapped);
  }
  if (checkpoint_) checkpoint_->conclude(*findings_);
  write_loads();
  if (reports() && job_.spread.leads()) {
    const SpecimenViews views = draw_views(analysis().problem);
    stop_clock();
    write_report(output().stage(report_file), *findings_, views);
  }
  if (launch_.joined) {
    record.shares = job_.comm.gather(std::vector{
        RankShare{analysis().problem.mesh().element_count(), peak_memory(), fem::traffic()}});
  }
  stop_clock();
  Outcome outcome = outcome_of(result_json(*findings_, output().names()));
  write_file(output().stage(result_file), outcome.json);
  output().publish();
  if (checkpoint_ && !record.out_of_time) checkpoint_->close();
  outcome.summary = summarise(*findings_, known);
  outcome.tables = std::move(tables_);
  outcome.findings = findings_;
  return outcome;
}

}  // namespace voxfit
