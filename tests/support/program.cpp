#include "tests/support/program.hpp"

#include <sys/wait.h>

#include <cstdlib>

namespace voxfit::test {

Outcome run_voxfit(const Scratch& folder, const std::string& arguments, const std::string& before) {
  // In a bundle the running file is the loader, so the script that started it names the program.
  const char* named = std::getenv("VOXFIT_PROGRAM");
  const Path program =
      named != nullptr ? named
                       : std::filesystem::read_symlink("/proc/self/exe").parent_path() / "voxfit";
  const int status =
      std::system(fmt::format("cd '{}' && {} '{}' {} >stdout 2>stderr", (folder / "").string(),
                              before, program.string(), arguments)
                      .c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, folder.read("stdout"),
          folder.read("stderr")};
}

Eigen::MatrixXd read_displacements(const Path& file) {
  const Table table = read_table(file, {{"ux"}, {"uy"}, {"uz"}});
  Eigen::MatrixXd values(table.lines.size(), 3);
  for (Index c = 0; c < 3; ++c)
    values.col(c) = Eigen::VectorXd::Map(table.columns[c].data(), values.rows());
  return values;
}

}  // namespace voxfit::test
