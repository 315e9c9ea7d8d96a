// What this process may use of its machine, under a container's or a scheduler's limits.
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace voxfit::kernels {

struct GroupLimits {
  double bytes = HUGE_VAL;
  double cores = HUGE_VAL;
};

/// The least of the process's control groups and of all above them, in either version. A container
/// sees its own group as the root.
inline GroupLimits group_limits(const std::filesystem::path& root = "/") {
  // "max", -1 and a missing file all stand for no limit.
  const auto number = [](std::istream&& file) {
    double value = 0;
    return file >> value && value > 0 ? value : HUGE_VAL;
  };
  GroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, name; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, name);) {
    std::filesystem::path folder = root / "sys/fs/cgroup" / controllers;
    for (const std::filesystem::path& part : std::filesystem::path(name)) {
      folder /= part.relative_path();
      for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"})
        limits.bytes = std::min(limits.bytes, number(std::ifstream(folder / file)));
      double quota = 0;
      double period = 0;
      if ((std::ifstream(folder / "cpu.max") >> quota >> period ||
           (std::ifstream(folder / "cpu.cfs_quota_us") >> quota &&
            std::ifstream(folder / "cpu.cfs_period_us") >> period)) &&
          quota > 0)
        limits.cores = std::min(limits.cores, quota / period);
    }
  }
  return limits;
}

/// Infinite unless the variable is a number above 0.
inline double limit_in(const char* variable) {
  const char* text = std::getenv(variable);
  const double value = text == nullptr ? 0 : std::strtod(text, nullptr);
  return value > 0 ? value : HUGE_VAL;
}

/// For each of so many ranks on this machine. Slurm may enforce its limit without a control group.
inline std::size_t usable_memory(std::size_t places = 1) {
  const double slurm = std::min(limit_in("SLURM_MEM_PER_NODE"),
                                limit_in("SLURM_MEM_PER_CPU") * limit_in("SLURM_CPUS_ON_NODE"));
  const auto installed = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  auto bytes =
      static_cast<std::size_t>(std::min({installed, group_limits().bytes, 0x1p20 * slurm})) /
      places;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit own{}; getrlimit(resource, &own) == 0)
      bytes = std::min<std::size_t>(bytes, own.rlim_cur);
  }
  return bytes;
}

/// For each of so many ranks on this machine. OMP_NUM_THREADS, which job scripts set for any
/// program, has the last word.
inline int usable_threads(std::size_t places = 1) {
  constexpr double most = 1024;
  double cores = limit_in("OMP_NUM_THREADS");
  if (cores == HUGE_VAL) {
    // Ranks may all be bound to the same cores.
    const double shared =
        std::min<double>(std::thread::hardware_concurrency(), std::round(group_limits().cores));
    cpu_set_t own{};
    const double bound = sched_getaffinity(0, sizeof own, &own) == 0 ? CPU_COUNT(&own) : most;
    cores =
        std::min({shared / static_cast<double>(places), bound, limit_in("SLURM_CPUS_PER_TASK")});
  }
  return static_cast<int>(std::clamp(cores, 1.0, most));
}

}  // namespace voxfit::kernels
