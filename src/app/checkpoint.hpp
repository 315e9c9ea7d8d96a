// What lets a fit or a sweep go on after it was stopped: run.h5, and run.steps beside it.
#pragma once

#include "src/base/files.hpp"
#include "src/job/job.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

/// Of the case after its overrides, and of all that was taken from its files.
Checksum checksum_of(const Model& model);

class Checkpoint {
 public:
  /// Whether the folder has a checkpoint. Throws InputError for one from other inputs.
  static bool found(const OutputFolder& output, Checksum inputs);
  /// Whether the run that wrote it came to its end.
  static bool closed(const OutputFolder& output);

  /// Starts a new one, unless it is to `resume`. Keeps references to the model and the folder.
  Checkpoint(const Model& model, OutputFolder& output, Checksum inputs, bool resume,
             const fem::Communicator& comm = {});
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  /// Has the job's steps and rounds saved here.
  void serve(Job& job);

  /// Notes the inputs and the resumption in the result, and stages its run.h5.
  void conclude(Result& result);
  /// Deletes the steps, once the results of a whole run are in place.
  void close();

 private:
  void save(const Result& result);

  const Model* model_;
  OutputFolder* output_;
  Checksum inputs_;
  bool leads_;
  Journal journal_;
};

}  // namespace voxfit
