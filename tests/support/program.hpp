// Runs the voxfit that lies beside the tests.
#pragma once

#include <sys/types.h>

#include <nlohmann/json.hpp>

#include "tests/support/cases.hpp"

namespace voxfit::test {

struct Outcome {
  int status;
  std::string out;
  std::string error;
};

/// `arguments` go through the shell, in the folder. `before` is put before the program's name.
Outcome run_voxfit(const Scratch& folder, const std::string& arguments,
                   const std::string& before = "");

/// Gets the name of each file that a run opens, writes, renames or deletes, and the run's process.
using Watcher = std::function<void(const std::string& file, pid_t process)>;

/// As `run_voxfit`, with a watcher on the folder `output`. A test can then stop the run at a moment
/// that is counted in what the run does, and not in seconds.
Outcome watch_voxfit(const Scratch& folder, const std::string& arguments, const std::string& output,
                     const Watcher& watcher, const std::string& before = "");

inline nlohmann::json read_json(const Scratch& folder, const std::string& name) {
  return nlohmann::json::parse(folder.read(name));
}

/// The columns ux, uy and uz.
Eigen::MatrixXd read_displacements(const Path& file);

/// `file` is the text of a .vti.
std::vector<float> read_vti_array(const std::string& file, const std::string& name);

}  // namespace voxfit::test
