#include "src/run.hpp"

#include "src/full_model.hpp"
#include "src/io/result_json.hpp"
#include "src/io/result_tables.hpp"
#include "src/io/vti.hpp"
#include "src/job/ranks.hpp"
#include "src/summary.hpp"

namespace voxfit {

void require_memory(const Model& model, Work work, const Options& options) {
  if (options.memory && memory_needed(model, work) > *options.memory)
    refuse_size(model, work, *options.memory, "--memory allows");
}

std::size_t plan_factors(const Model& model, kernels::Device& device, const Job& job) {
  if (!model.spec.solver.options.factors()) return 0;
  return FullModel(model, device, job).solver().substructures().value().bytes();
}

Run::Run(const Options& options) : options_(&options), threads_(options.threads) {
  if (threads_ == 0 && options.launch.places > 1) threads_ = threads_of_rank(options.launch.places);
  limit_host_threads(threads_);
  job_.progress = options.progress;
  if (!options.time_limit) return;
  const std::chrono::duration<double> limit(std::min(*options.time_limit, 1e9));
  job_.deadline = fem::Clock::now() + std::chrono::duration_cast<fem::Clock::duration>(limit);
}

bool Run::prepare(Model& model, Work work) {
  model_ = &model;
  if (!share_out(options_->launch.team, work, model, job_)) return false;
  require_memory(model, work, *options_);
  open(model, work);
  if (work != Work::solve) require_alike(job_.team, device());

  const std::size_t needed = memory_needed(model, work);
  const std::size_t machine = kernels::open_cpu()->memory() / options_->launch.places;
  if (!device().is_gpu() && needed > machine) refuse_size(model, work, machine, "this machine has");
  // Half, since the estimate of the rest may be low.
  if (options_->memory) job_.spare_memory = (*options_->memory - needed) / 2;
  job_.resources.memory = std::max(options_->memory.value_or(machine), needed) - needed;
  // A solve plans them before it touches anything; these would first replace the checkpoint.
  if (work != Work::solve) plan_factors(model, device(), job_);
  output_.emplace(options_->output, job_.team.leads());
  reading_ = since_start_.seconds();
  return true;
}

void Run::open(Model& model, Work work) {
  const bool substructured = model.spec.solver.options.method == fem::Method::substructure;
  // Each further GPU costs its start and its self-check.
  Index most = work == Work::sweep || model.spec.search.in_full ? fem::no_id : 1;
  if (work == Work::solve) most = model.loads.size();
  if (substructured) most = fem::no_id;
  const auto find_gpus = [&] {
    const bool chosen = options_->launch.team.alone() || options_->device.starts_with("cuda:");
    return chosen ? cuda_gpus() : one_of(cuda_gpus(), options_->launch.place);
  };
  try {
    devices_ = open_devices(options_->device, threads_, memory_needed(model, work), most,
                            model.warnings, find_gpus);
  } catch (const GpuTooSmall& gpu) {
    refuse_size(model, work, gpu.free_bytes, gpu.name + " has");
  }
  if (substructured && device().is_gpu() && options_->device == "auto")
    devices_.push_back(kernels::open_cpu(threads_));
  for (Index i = 1; i < devices_.size(); ++i)
    (substructured ? job_.resources.helpers : job_.helpers).push_back(devices_[i].get());
}

std::optional<Report> Run::finished_report(Checksum inputs) {
  if (!Checkpoint::closed(output())) return std::nullopt;
  const auto ending = read_ending(output().path_of("result.json"), inputs);
  const auto is_there = [&](const std::string& name) { return exists(output().path_of(name)); };
  if (!ending || !std::ranges::all_of(ending->files, is_there)) return std::nullopt;
  return Report{fmt::format("nothing to resume: {} has the results of the whole run\n",
                            options_->output.string()),
                ending->warnings, ending->converged};
}

std::optional<Report> Run::open_checkpoint(Checksum inputs) {
  // The first rank decides. The others wait for that, and so for its lock on the folder.
  const fem::Team& team = job_.team;
  const bool resume =
      team.any(team.leads() && options_->resume && Checkpoint::found(output(), inputs));
  const std::optional<Report> finished =
      resume && team.leads() ? finished_report(inputs) : std::nullopt;
  if (team.any(finished.has_value())) return finished.value_or(Report{});
  checkpoint_.emplace(*model_, output(), inputs, resume, team).serve(job_);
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
    if (!options_->fields || !job_.spread.leads()) continue;
    job_.progress(fmt::format("writing {}.vti", load.name));
    write_vti(output().stage(load.name + ".vti"), model, result.materials,
              result.loads[l].displacements);
  }
  if (fem::is_launched()) {
    result.shares = job_.team.gather(
        std::vector{RankShare{model.mesh.element_count(), peak_memory(), fem::traffic()}});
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
