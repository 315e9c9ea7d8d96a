#include "src/app/checkpoint.hpp"

#include "src/base/errors.hpp"
#include "src/write/run_file.hpp"

namespace voxfit {
namespace {

constexpr const char* run_name = "run.h5";

std::string steps_of(Index rank) {
  return rank == 0 ? "run.steps" : fmt::format("run.steps.{}", rank);
}

}  // namespace

Checksum checksum_of(const Model& model) {
  const fem::Mesh& mesh = model.mesh;
  Checksum sum = checksum(model.spec.text, mesh.cells, mesh.materials, mesh.spacing, model.phases);
  for (const Load& load : model.loads) {
    const Cloud& used = load.comparison.measurement().used;
    sum = checksum(sum, load.loading.held().entries, load.loading.held().values,
                   load.loading.forces().entries, used.positions, used.directions, used.values);
  }
  return sum;
}

bool Checkpoint::found(const OutputFolder& output, Checksum inputs) {
  const Path file = output.path_of(run_name);
  if (!exists(file)) return false;
  if (read_run_inputs(file) == inputs) return true;
  throw InputError(
      "{}: is the checkpoint of other inputs: the command, the case, a --set, the seed or a file "
      "has "
      "changed. Choose another folder, or leave out --resume to start afresh",
      file.string());
}

bool Checkpoint::closed(const OutputFolder& output) { return !exists(output.path_of(steps_of(0))); }

Checkpoint::Checkpoint(const Model& model, OutputFolder& output, Checksum inputs, bool resume,
                       const fem::Communicator& comm)
    : model_(&model),
      output_(&output),
      inputs_(inputs),
      leads_(comm.leads()),
      // The layout of a step belongs to one version, and to one number of ranks.
      journal_(output.path_of(steps_of(comm.rank())),
               checksum(inputs, std::string_view(VOXFIT_VERSION), comm.size()), resume, comm) {
  if (!resume) save({});
}

void Checkpoint::serve(Job& job) {
  job.journal = &journal_;
  job.checkpoint = [this, &job](const Result& result) {
    if (journal_.steps() > journal_.recalled() && !job.out_of_time()) save(result);
  };
}

void Checkpoint::save(const Result& result) {
  if (!leads_) return;
  output_->replace(run_name, [&](const Path& file) {
    write_run(file, *model_, result, inputs_, journal_.steps());
  });
}

void Checkpoint::conclude(Result& result) {
  result.inputs = inputs_;
  result.resumed_steps = journal_.recalled();
  if (journal_.diverged() && !result.out_of_time) {
    result.warnings.push_back(
        fmt::format("only the first {} steps of the checkpoint could be used, since another "
                    "version, kind of device or number of ranks wrote it; the rest was done again",
                    journal_.recalled()));
  }
  if (leads_) write_run(output_->stage(run_name), *model_, result, inputs_, journal_.steps());
}

void Checkpoint::close() {
  // An earlier run may have had more ranks.
  for (Index rank = 0; leads_ && remove(output_->path_of(steps_of(rank))); ++rank) {
  }
}

}  // namespace voxfit
