// What lets a fit or a sweep go on after it was stopped: run.h5, and run.steps beside it.
#pragma once

#include "src/app/identity.hpp"
#include "src/base/files.hpp"
#include "src/studies/findings.hpp"

namespace voxfit {

class Checkpoint {
 public:
  /// The checksum of the inputs in the folder's checkpoint, if it has one. Throws InputError for
  /// one
  /// of another run.
  static std::optional<Checksum> find(const OutputFolder& output, const Identity& identity);
  /// Whether the run that wrote it came to its end.
  static bool closed(const OutputFolder& output);

  /// Starts a new one, unless it is to `resume`. Keeps references to the analysis and the folder.
  Checkpoint(const Analysis& analysis, OutputFolder& output, Checksum inputs, bool resume,
             const fem::Communicator& comm = {});
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  /// Has the job's steps and rounds saved here.
  void serve(Job& job);

  /// Notes the inputs and the resumption in the result, and stages its run.h5.
  void conclude(Findings& findings);
  /// Deletes the steps, once the results of a whole run are in place.
  void close();

 private:
  void save(const SearchLog& log);

  const Analysis* analysis_;
  OutputFolder* output_;
  Checksum inputs_;
  bool leads_;
  bool resumes_;
  Journal journal_;
};

}  // namespace voxfit
