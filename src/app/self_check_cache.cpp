#include <dlfcn.h>
#include <fmt/format.h>

#include <fstream>

#include "src/app/self_check.hpp"
#include "src/base/checksum.hpp"
#include "src/base/files.hpp"

namespace voxfit {
namespace {

/// The size and the time of the program or library that holds this code.
std::string build_stamp() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&build_stamp), &found);
  // The loader knows the main program only by the name that it was called by.
  const Path named = found.dli_fname;
  std::error_code unknown;
  const Path file = named.has_parent_path() && exists(named, unknown) ? named : "/proc/self/exe";
  return fmt::format("{} {}", file_size(file, unknown),
                     last_write_time(file, unknown).time_since_epoch().count());
}

/// An empty file stands for a pass. The path is empty where none can be remembered.
Path pass_of(const kernels::Device& device) {
  const auto folder_in = [](const char* variable) -> Path {
    const char* value = std::getenv(variable);
    return value != nullptr && Path(value).is_absolute() ? value : "";
  };
  Path cache = folder_in("XDG_CACHE_HOME");
  if (cache.empty() && !folder_in("HOME").empty()) cache = folder_in("HOME") / ".cache";
  if (cache.empty() || device.identity().empty()) return {};
  return cache / "voxfit" /
         fmt::format("passed-{:08x}-{:08x}", checksum(device.identity()), checksum(build_stamp()));
}

}  // namespace

void self_check_once(kernels::Device& device) {
  std::error_code unknown;
  if (!exists(pass_of(device), unknown)) self_check_anew(device);
}

void self_check_anew(kernels::Device& device) {
  const Path pass = pass_of(device);
  std::error_code ignored;
  remove(pass, ignored);
  self_check(device);
  create_directories(pass.parent_path(), ignored);
  const std::ofstream mark(pass);
}

}  // namespace voxfit
