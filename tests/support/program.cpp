#include "tests/support/program.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace voxfit::test {
namespace {

/// A line of the shell, which leaves the program's output in the files "stdout" and "stderr".
std::string command_of(const std::string& arguments, const std::string& before) {
  // In a bundle the running file is the loader, so the script that started it names the program.
  const char* named = std::getenv("VOXFIT_PROGRAM");
  const Path program =
      named != nullptr ? named
                       : std::filesystem::read_symlink("/proc/self/exe").parent_path() / "voxfit";
  return fmt::format("{} '{}' {} >stdout 2>stderr", before, program.string(), arguments);
}

Outcome outcome_in(const Scratch& folder, int status) {
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, folder.read("stdout"),
          folder.read("stderr")};
}

/// Passes on inotify's events until the pipe is closed and none is left.
void pass_on(int events, int pipe, pid_t process, const Watcher& watcher) {
  std::array<pollfd, 2> sources{{{events, POLLIN, 0}, {pipe, 0, 0}}};
  alignas(inotify_event) std::array<char, 4096> buffer{};
  while (poll(sources.data(), sources.size(), -1) > 0 && sources[0].revents != 0) {
    const ssize_t size = ::read(events, buffer.data(), buffer.size());
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      next += sizeof *event;
      if (event->len > 0) watcher(next, process);
      next += event->len;
    }
  }
}

}  // namespace

Outcome run_voxfit(const Scratch& folder, const std::string& arguments, const std::string& before) {
  const std::string line =
      fmt::format("cd '{}' && {}", (folder / "").string(), command_of(arguments, before));
  // NOLINTNEXTLINE(bugprone-command-processor): the tests are lines of the shell
  return outcome_in(folder, std::system(line.c_str()));
}

Outcome watch_voxfit(const Scratch& folder, const std::string& arguments, const std::string& output,
                     const Watcher& watcher, const std::string& before) {
  create_directories(folder / output);
  const int events = inotify_init1(IN_CLOEXEC);
  if (inotify_add_watch(events, (folder / output).c_str(),
                        IN_OPEN | IN_MODIFY | IN_MOVED_TO | IN_DELETE) < 0)
    throw std::system_error(errno, std::generic_category(), "cannot watch " + output);

  // The shell tells its process id, and becomes the program, which keeps the pipe until it ends.
  const std::string line = fmt::format("echo $$ && cd '{}' && exec 3>&1 {}", (folder / "").string(),
                                       command_of(arguments, before));
  // NOLINTNEXTLINE(bugprone-command-processor): the tests are lines of the shell
  FILE* pipe = popen(line.c_str(), "r");
  if (pipe == nullptr) throw std::system_error(errno, std::generic_category(), line);
  std::array<char, 32> process{};
  if (std::fgets(process.data(), process.size(), pipe) != nullptr)
    pass_on(events, fileno(pipe), std::stoi(process.data()), watcher);
  close(events);
  return outcome_in(folder, pclose(pipe));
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
