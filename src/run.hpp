// One command's devices, output folder, checkpoint and clock.
#pragma once

#include "src/commands.hpp"
#include "src/devices.hpp"
#include "src/job/checkpoint.hpp"
#include "src/memory.hpp"

namespace voxfit {

/// Throws InputError where the work needs more than the options allow.
void require_memory(const Model& model, Work work, const Options& options);

class Run {
 public:
  /// Starts the clock. Keeps a reference to the options.
  explicit Run(const Options& options);

  /// Refuses what cannot be done, before any work. Keeps a reference to the model.
  void prepare(Model& model, Work work);

  /// Starts or resumes a checkpoint. Gives the report of a run that there is nothing left of.
  std::optional<Report> open_checkpoint(Checksum inputs);

  kernels::Device& device() { return *devices_[0]; }
  const Job& job() const { return job_; }
  OutputFolder& output() { return output_.value(); }

  /// Writes the files that the commands share, result.json last.
  Report publish(Result& result, const std::map<std::string, double>& known = {});

 private:
  Stopwatch since_start_;
  double reading_ = 0;
  const Options* options_;
  const Model* model_ = nullptr;
  Job job_;
  Devices devices_;
  std::optional<OutputFolder> output_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace voxfit
