#include "src/run.hpp"

#include "src/io/result_json.hpp"
#include "src/io/result_tables.hpp"
#include "src/io/vti.hpp"
#include "src/summary.hpp"

namespace voxfit {

void require_memory(const Model& model, Work work, const Options& options) {
  if (options.memory && memory_needed(model, work) > *options.memory)
    refuse_size(model, work, *options.memory, "--memory allows");
}

Run::Run(const Options& options) : options_(&options) {
  limit_host_threads(options.threads);
  job_.progress = options.progress;
  if (!options.time_limit) return;
  const std::chrono::duration<double> limit(std::min(*options.time_limit, 1e9));
  job_.deadline = fem::Clock::now() + std::chrono::duration_cast<fem::Clock::duration>(limit);
}

void Run::prepare(Model& model, Work work) {
  model_ = &model;
  require_memory(model, work, *options_);
  const std::size_t needed = memory_needed(model, work);
  // Each further GPU costs its start and its self-check.
  Index most = work == Work::sweep || model.spec.search.in_full ? fem::no_id : 1;
  if (work == Work::solve) most = model.loads.size();
  try {
    devices_ = open_devices(options_->device, options_->threads, needed, most, model.warnings);
  } catch (const GpuTooSmall& gpu) {
    refuse_size(model, work, gpu.free_bytes, gpu.name + " has");
  }
  if (!device().is_gpu() && needed > device().memory())
    refuse_size(model, work, device().memory(), "this machine has");
  for (Index i = 1; i < devices_.size(); ++i) job_.helpers.push_back(devices_[i].get());
  // Half, since the estimate of the rest may be low.
  if (options_->memory) job_.spare_memory = (*options_->memory - needed) / 2;
  output_.emplace(options_->output);
  reading_ = since_start_.seconds();
}

std::optional<Report> Run::open_checkpoint(Checksum inputs) {
  const bool resume = options_->resume && Checkpoint::found(output(), inputs);
  if (resume && Checkpoint::closed(output())) {
    const auto ending = read_ending(output().path_of("result.json"), inputs);
    const auto is_there = [&](const std::string& name) { return exists(output().path_of(name)); };
    if (ending && std::ranges::all_of(ending->files, is_there)) {
      return Report{fmt::format("nothing to resume: {} has the results of the whole run\n",
                                options_->output.string()),
                    ending->warnings, ending->converged};
    }
  }
  checkpoint_.emplace(*model_, output(), inputs, resume).serve(job_);
  return std::nullopt;
}

Report Run::publish(Result& result, const std::map<std::string, double>& known) {
  const Model& model = *model_;
  if (checkpoint_) checkpoint_->conclude(result);
  for (Index l = 0; l < result.loads.size(); ++l) {
    const Load& load = model.loads[l];
    if (load.comparison.value_count() > 0)
      write_residuals(output().stage(load.name + ".residuals.csv"), model, load,
                      result.loads[l].misfit);
    if (!options_->fields) continue;
    job_.progress(fmt::format("writing {}.vti", load.name));
    write_vti(output().stage(load.name + ".vti"), model, result.materials,
              result.loads[l].displacements);
  }
  Seconds& seconds = result.seconds;
  seconds.read = reading_;
  seconds.total = since_start_.seconds();
  seconds.write = seconds.total - seconds.read - seconds.setup - seconds.solve;
  const std::vector<std::string> files = output().names();
  write_result(output().stage("result.json"), model, result, files);
  output().publish();
  if (checkpoint_ && !result.out_of_time) checkpoint_->close();
  return {summarise(model, result, known), result.warnings, result.converged};
}

}  // namespace voxfit
