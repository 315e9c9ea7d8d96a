#include "src/base/memory_use.hpp"

#include <fstream>
#include <string>

namespace voxfit {

std::size_t peak_memory() {
  // getrusage would include the peak of the process that started this one.
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes << 10;
}

}  // namespace voxfit
