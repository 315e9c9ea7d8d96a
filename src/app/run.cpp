#include "src/app/run.hpp"

#include <set>

#include "src/app/request.hpp"
#include "src/job/ranks.hpp"
#include "src/problem/full_problem.hpp"
#include "src/write/report/report.hpp"
#include "src/write/result_json.hpp"
#include "src/write/result_tables.hpp"
#include "src/write/summary.hpp"
#include "src/write/vti.hpp"

namespace voxfit {

void require_memory(const Model& model, Work work, const Options& options) {
  if (options.memory && memory_needed(model, work) > *options.memory)
    refuse_size(model, work, *options.memory, "--memory allows", options.arrays);
}

std::size_t plan_factors(const Model& model, kernels::Device& device, const Job& job) {
  if (!model.spec.solver.options.factors()) return 0;
  return FullModel(model, device, job).solver().substructures().value().bytes();
}

Run::Run(const Options& options, const fem::Launch& launch, Work work)
    : options_(&options), launch_(launch), work_(work), threads_(options.threads) {
  require_valid(options);
  if (threads_ == 0 && launch.places > 1) threads_ = threads_of_rank(launch.places);
  limit_host_threads(threads_);
  job_.progress = options.progress;
  if (!options.time_limit) return;
  const std::chrono::duration<double> limit(std::min(*options.time_limit, 1e9));
  job_.deadline = job_.now() + std::chrono::duration_cast<fem::Clock::duration>(limit);
}

const Model& Run::read(const Case& spec) {
  findings_ = std::make_shared<Findings>(read_model(spec, options_->arrays));
  findings_->arguments = arguments_of(name_of(work_), *options_);
  findings_->seed = work_ == Work::fit ? spec.search.seed : options_->seed.value_or(0);
  return model();
}

bool Run::prepare() {
  // While the mesh is whole.
  if (reports() && launch_.comm.leads() && !launch_.comm.alone()) views_ = draw_views(model());
  if (!share_out(launch_.comm, work_, model(), job_)) return false;
  require_memory(model(), work_, *options_);
  open();
  if (work_ != Work::solve) require_alike(job_.comm, device());

  const std::size_t needed = memory_needed(model(), work_);
  const std::size_t machine = kernels::open_cpu()->memory() / launch_.places;
  if (!device().is_gpu() && needed > machine)
    refuse_size(model(), work_, machine, "this machine has", options_->arrays);
  // Half, since the estimate of the rest may be low.
  if (options_->memory) job_.spare_memory = (*options_->memory - needed) / 2;
  job_.resources.memory = std::max(options_->memory.value_or(machine), needed) - needed;
  // A solve plans them before it touches anything; these would first replace the checkpoint.
  if (work_ != Work::solve) plan_factors(model(), device(), job_);
  if (options_->output) {
    output_.emplace(*options_->output, job_.comm.leads());
  } else {
    output_.emplace();
  }
  reading_ = since_start_.seconds();
  return true;
}

void Run::open() {
  const Case& spec = model().spec;
  const bool substructured = spec.solver.options.method == fem::Method::substructure;
  // Each further GPU costs its start and its self-check.
  Index most = work_ == Work::sweep || spec.search.in_full ? fem::no_id : 1;
  if (work_ == Work::solve) most = spec.loads.size();
  if (substructured) most = fem::no_id;
  const auto find_gpus = [&] {
    const bool chosen = launch_.comm.alone() || options_->device.starts_with("cuda:");
    return chosen ? cuda_gpus() : one_of(cuda_gpus(), launch_.place);
  };
  try {
    devices_ = open_devices(options_->device, threads_, memory_needed(model(), work_), most,
                            model().warnings, find_gpus);
  } catch (const GpuTooSmall& gpu) {
    refuse_size(model(), work_, gpu.free_bytes, gpu.name + " has", options_->arrays);
  }
  if (substructured && device().is_gpu() && options_->device == "auto")
    devices_.push_back(kernels::open_cpu(threads_));
  for (Index i = 1; i < devices_.size(); ++i)
    (substructured ? job_.resources.helpers : job_.helpers).push_back(devices_[i].get());
}

std::optional<Outcome> Run::open_checkpoint(Checksum inputs) {
  if (!options_->output) return std::nullopt;
  // The first rank decides. The others wait for that, and so for its lock on the folder.
  const fem::Communicator& comm = job_.comm;
  const bool resume =
      comm.any(comm.leads() && options_->resume && Checkpoint::found(output(), inputs));
  std::optional<Outcome> finished;
  if (resume && comm.leads() && Checkpoint::closed(output()))
    finished = read_finished(output().path_of("result.json"), inputs);
  if (finished) {
    finished->summary = fmt::format("nothing to resume: {} has the results of the whole run\n",
                                    options_->output->string());
    doubt_files(*finished);
  }
  if (comm.any(finished.has_value())) return finished.value_or(Outcome{});
  checkpoint_.emplace(model(), output(), inputs, resume, comm).serve(job_);
  return std::nullopt;
}

/// Running again would write them, but a time limit might then leave a worse result in its place.
void Run::doubt_files(Outcome& finished) {
  const std::vector<std::string> written = files_of(finished);
  std::set<std::string> wanted(written.begin(), written.end());
  const auto want = [&](const std::string& name, bool asked) {
    wanted.erase(name);
    if (asked) wanted.insert(name);
  };
  want("report.html", reports());
  for (const Load& load : model().loads)
    want(load.name + ".vti", options_->fields && work_ == Work::fit);
  for (const std::string& name : written) {
    if (exists(output().path_of(name))) wanted.erase(name);
  }
  if (wanted.empty()) return;
  finished.warnings.push_back(fmt::format(
      "the folder lacks this run's {}, and a file of such a name is an earlier run's; run without "
      "--resume to write them",
      fmt::join(wanted, ", ")));
}

OpenTable Run::tables() {
  return [this](const std::string& name, const std::vector<std::string>& headings) {
    return CsvWriter(output().stage(name + ".csv"), headings,
                     options_->keep_tables ? &tables_[name] : nullptr);
  };
}

void Run::write_loads() {
  const Result& result = findings_->result;
  for (Index l = 0; l < result.loads.size(); ++l) {
    const Load& load = model().loads[l];
    if (load.comparison.value_count() > 0)
      write_residuals(tables(), model(), load, result.loads[l].misfit);
    if (!options_->output || !options_->fields || !job_.spread.leads()) continue;
    job_.progress(fmt::format("writing {}.vti", load.name));
    write_vti(output().stage(load.name + ".vti"), model(), result.materials,
              result.loads[l].displacements);
  }
}

void Run::stop_clock() {
  Seconds& seconds = findings_->result.seconds;
  seconds.read = reading_;
  seconds.total = since_start_.seconds();
  seconds.write = seconds.total - seconds.read - seconds.setup - seconds.solve;
}

Outcome Run::publish(Result result, const std::map<std::string, double>& known) {
  if (checkpoint_) checkpoint_->conclude(result);
  Result& kept = findings_->result = std::move(result);
  write_loads();
  if (reports() && job_.spread.leads()) {
    if (launch_.comm.alone()) views_ = draw_views(model());
    stop_clock();
    write_report(output().stage("report.html"), *findings_, views_.value_or(SpecimenViews{}));
  }
  if (fem::is_launched()) {
    kept.shares = job_.comm.gather(
        std::vector{RankShare{model().mesh.element_count(), peak_memory(), fem::traffic()}});
  }
  stop_clock();
  Outcome outcome = outcome_of(result_json(model(), kept, output().names()));
  write_file(output().stage("result.json"), outcome.json);
  output().publish();
  if (checkpoint_ && !kept.out_of_time) checkpoint_->close();
  outcome.summary = summarise(model(), kept, known);
  outcome.tables = std::move(tables_);
  outcome.findings = findings_;
  return outcome;
}

}  // namespace voxfit
