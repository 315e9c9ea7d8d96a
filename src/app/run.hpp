// One command's model, devices, output folder, checkpoint and clock.
#pragma once

#include "src/app/checkpoint.hpp"
#include "src/app/commands.hpp"
#include "src/app/devices.hpp"
#include "src/app/memory.hpp"
#include "src/write/csv_writer.hpp"
#include "src/write/report/views.hpp"

namespace voxfit {

/// Throws InputError where the work needs more than the options allow.
void require_memory(const Model& model, Work work, const Options& options);

/// Plans the factors of a method that has them, and returns their bytes. Throws InputError where
/// they would not fit.
std::size_t plan_factors(const Model& model, kernels::Device& device, const Job& job);

class Run {
 public:
  /// Starts the clock. Keeps a reference to the options.
  Run(const Options& options, const fem::Launch& launch, Work work);

  const Model& read(const Case& spec);

  /// Refuses what cannot be done, before any work. The model may become this rank's share. Returns
  /// false on a rank that has no part in the work.
  bool prepare();

  /// Starts or resumes a checkpoint. Gives the outcome of a run that there is nothing left of.
  std::optional<Outcome> open_checkpoint(Checksum inputs);

  kernels::Device& device() { return *devices_[0]; }
  const Job& job() const { return job_; }
  OutputFolder& output() { return output_.value(); }
  OpenTable tables();

  /// Writes the files that the commands share, result.json last.
  Outcome publish(Result result, const std::map<std::string, double>& known = {});

 private:
  Model& model() { return findings_->model; }
  bool reports() const { return options_->output && options_->report; }
  void open();
  void doubt_files(Outcome& finished);
  void write_loads();
  void stop_clock();

  Stopwatch since_start_;
  double reading_ = 0;
  const Options* options_;
  fem::Launch launch_;
  Work work_;
  int threads_;
  std::shared_ptr<Findings> findings_;
  std::optional<SpecimenViews> views_;
  std::map<std::string, Columns> tables_;
  Job job_;
  Devices devices_;
  std::optional<OutputFolder> output_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace voxfit
