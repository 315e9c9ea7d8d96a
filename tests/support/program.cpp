#include "tests/support/program.hpp"

#include <sys/wait.h>
#include <zlib.h>

#include <cstdlib>
#include <cstring>

namespace voxfit::test {

Outcome run_voxfit(const Scratch& folder, const std::string& arguments, const std::string& before) {
  // In a bundle the running file is the loader, so the script that started it names the program.
  const char* named = std::getenv("VOXFIT_PROGRAM");
  const Path program =
      named != nullptr ? named
                       : std::filesystem::read_symlink("/proc/self/exe").parent_path() / "voxfit";
  const int status =
      // NOLINTNEXTLINE(bugprone-command-processor): the tests are lines of the shell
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

/// Follows the VTK file format's description of appended, compressed data.
std::vector<float> read_vti_array(const std::string& file, const std::string& name) {
  const std::size_t offset =
      std::stoul(file.substr(file.find("offset=\"", file.find("Name=\"" + name + "\"")) + 8, 20));
  const char* table = file.data() + file.find('_', file.find("<AppendedData")) + 1 + offset;
  const auto entry = [&](std::size_t i) {
    std::uint64_t value = 0;
    std::memcpy(&value, table + 8 * i, 8);
    return value;
  };
  std::vector<float> values;
  const char* packed = table + 8 * (3 + entry(0));
  for (std::size_t block = 0; block < entry(0); packed += entry(3 + block++)) {
    uLongf bytes = block + 1 == entry(0) && entry(2) != 0 ? entry(2) : entry(1);
    values.resize(values.size() + bytes / 4);
    EXPECT_EQ(uncompress(reinterpret_cast<Bytef*>(&values[values.size() - bytes / 4]), &bytes,
                         reinterpret_cast<const Bytef*>(packed), entry(3 + block)),
              Z_OK);
  }
  return values;
}

}  // namespace voxfit::test
