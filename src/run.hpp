// One command's devices, output folder, checkpoint and clock.
#pragma once

#include "src/commands.hpp"
#include "src/devices.hpp"
#include "src/job/checkpoint.hpp"
#include "src/memory.hpp"

namespace voxfit {

/// Throws InputError where the work needs more than the options allow.
void require_memory(const Model& model, Work work, const Options& options);

/// Plans the factors of a method that has them, and returns their bytes. Throws InputError where
/// they would not fit.
std::size_t plan_factors(const Model& model, kernels::Device& device, const Job& job);

class Run {
 public:
  /// Starts the clock. Keeps a reference to the options.
  explicit Run(const Options& options);

  /// Refuses what cannot be done, before any work. Keeps a reference to the model, which may become
  /// this rank's share. Returns false on a rank that has no part in the work.
  bool prepare(Model& model, Work work);

  /// Starts or resumes a checkpoint. Gives the report of a run that there is nothing left of.
  std::optional<Report> open_checkpoint(Checksum inputs);

  kernels::Device& device() { return *devices_[0]; }
  const Job& job() const { return job_; }
  OutputFolder& output() { return output_.value(); }

  /// Writes the files that the commands share, result.json last.
  Report publish(Result& result, const std::map<std::string, double>& known = {});

 private:
  void open(Model& model, Work work);
  std::optional<Report> finished_report(Checksum inputs);

  Stopwatch since_start_;
  double reading_ = 0;
  const Options* options_;
  int threads_;
  const Model* model_ = nullptr;
  Job job_;
  Devices devices_;
  std::optional<OutputFolder> output_;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace voxfit
