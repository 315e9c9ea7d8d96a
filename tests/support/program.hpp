// Runs the voxfit that lies beside the tests.
#pragma once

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

inline nlohmann::json read_json(const Scratch& folder, const std::string& name) {
  return nlohmann::json::parse(folder.read(name));
}

/// The columns ux, uy and uz.
Eigen::MatrixXd read_displacements(const Path& file);

/// `file` is the text of a .vti.
std::vector<float> read_vti_array(const std::string& file, const std::string& name);

}  // namespace voxfit::test
