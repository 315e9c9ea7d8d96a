#include "src/app/checkpoint.hpp"

#include "src/base/errors.hpp"
#include "src/base/names.hpp"
#include "src/write/run_file.hpp"

namespace voxfit {
namespace {

/// Goes into the key of every step. Change it only when what a step stores changes, since stopped
/// jobs then repeat their work.
constexpr std::string_view steps_layout = "0.1.0";

/// Storing its fields would take a fit a tenth of its time, which a short run does not repay. A
/// small model's fields take no time to speak of.
constexpr std::chrono::seconds unstored_time(3);
constexpr Index most_small_elements = 100'000;

std::string steps_of(Index rank) {
  return rank == 0 ? "run.steps" : fmt::format("run.steps.{}", rank);
}

/// Each rank stores its own share, so the steps belong to one division of the model.
Checksum key_of_run(Checksum inputs, const fem::Mesh& mesh, const fem::Communicator& comm) {
  const Checksum key = checksum(inputs, steps_layout, comm.size());
  return mesh.comm().alone() ? key : checksum(key, mesh.comm().count(checksum(mesh.nodes)));
}

}  // namespace

std::optional<Checksum> Checkpoint::find(const OutputFolder& output, const Identity& identity) {
  const Path file = output.path_of(run_file);
  if (!exists(file)) return std::nullopt;
  const Checksum stored = read_run_inputs(file);
  if (stored == identity.checksum || stored == identity.of_release_1) return stored;
  throw InputError(
      "{}: is the checkpoint of other inputs: the command, the case, a --set, the seed or a file "
      "has changed. Choose another folder, or leave out --resume to start afresh",
      file.string());
}

bool Checkpoint::closed(const OutputFolder& output) { return !exists(output.path_of(steps_of(0))); }

Checkpoint::Checkpoint(const Analysis& analysis, OutputFolder& output, Checksum inputs, bool resume,
                       const fem::Communicator& comm)
    : analysis_(&analysis),
      output_(&output),
      inputs_(inputs),
      leads_(comm.leads()),
      resumes_(resume),
      journal_(output.path_of(steps_of(comm.rank())),
               key_of_run(inputs, analysis.problem.mesh(), comm), resume, comm) {
  if (!resume) save({});
}

void Checkpoint::serve(Job& job) {
  job.journal = &journal_;
  // A time limit may be shorter than that, and such a run must still get on.
  if (!resumes_ && job.deadline == fem::Clock::time_point::max() &&
      analysis_->problem.specimen->elements > most_small_elements) {
    journal_.start_after([start = fem::Deadline{job.now() + unstored_time, job.comm, job.now}] {
      return !start.passed();
    });
  }
  job.checkpoint = [this, &job](const SearchLog& log) {
    if (journal_.steps() > journal_.recalled() && !job.out_of_time()) save(log);
  };
}

void Checkpoint::save(const SearchLog& log) {
  if (!leads_) return;
  output_->replace(run_file, [&](const Path& file) {
    write_run(file, *analysis_, log, inputs_, journal_.steps());
  });
}

void Checkpoint::conclude(Findings& findings) {
  Record& result = findings.record();
  result.inputs = inputs_;
  result.resumed_steps = journal_.recalled();
  if (journal_.diverged() && !result.out_of_time) {
    warn(result.warnings, code::checkpoint_diverged,
         "only the first {} steps of the checkpoint could be used, since another "
         "version, kind of device or number of ranks wrote it; the rest was done again",
         journal_.recalled());
  }
  if (!leads_) return;
  const SearchLog none;
  write_run(output_->stage(run_file), *analysis_,
            findings.fit() != nullptr ? findings.fit()->search : none, inputs_, journal_.steps());
}

void Checkpoint::close() {
  // An earlier run may have had more ranks.
  for (Index rank = 0; leads_ && remove(output_->path_of(steps_of(rank))); ++rank) {
  }
}

}  // namespace voxfit
