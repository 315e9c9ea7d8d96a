// Each load's .vti, which other threads may compress while the run goes on.
#pragma once

#include <future>
#include <map>
#include <mutex>

#include "src/base/files.hpp"
#include "src/problem/solution.hpp"

namespace voxfit {

class FieldFiles {
 public:
  /// Begins to write a load's file from copies of its arguments. Any thread may call it.
  void start(OutputFolder& output, const Experiment& load, const std::vector<Material>& materials,
             const LoadSolution& solution);
  /// Waits for a file that was started, and otherwise writes it now.
  void finish(OutputFolder& output, const Experiment& load, const std::vector<Material>& materials,
              const LoadSolution& solution);

 private:
  std::mutex mutex_;
  std::map<std::string, std::future<void>> started_;  ///< by the load's name
};

}  // namespace voxfit
