// This process as one of those that mpirun or srun has started.
#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "fem/ranks/communicator.hpp"

namespace voxfit::fem {

struct Launch {
  Communicator comm;
  /// This rank's number among the ranks on its machine, and how many those are.
  Index place = 0;
  Index places = 1;
  bool joined = false;  ///< whether MPI was started
};

bool built_with_mpi();

struct ForeignLaunch : std::runtime_error {
  explicit ForeignLaunch(const std::string& cause)
      : std::runtime_error(cause +
                           ", so each process would do the whole job. Give --no-mpi where each has "
                           "a case and a folder of its own") {}
};

/// Starts MPI where a launcher has started this process. Otherwise the process is alone. Throws
/// ForeignLaunch where the launcher has started several that MPI cannot join.
Launch join_launch();
/// Waits for the other ranks.
void leave_launch(const Launch& launch);

/// What the first rank throws at its next `trade` after another one has failed.
struct RankFailure : std::runtime_error {
  RankFailure(int exit_status, const std::string& message)
      : std::runtime_error(message), status(exit_status) {}
  int status;
};

/// Hands a failure to the first rank, and waits to be ended. Returns only on the first rank, which
/// tells the user of one failure, its own or another's, and then ends all with `abort_launch`.
void hand_in_failure(const Launch& launch, int status, const std::string& message);
void abort_launch(const Launch& launch, int status);

/// What this rank has sent so far.
struct Traffic {
  Index messages = 0;
  Index bytes = 0;
};
Traffic traffic();

/// Whether a launcher has started this process, by Open MPI's own variable and those of Slurm's two
/// interfaces.
inline bool is_launched() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

/// Whether it says that it has started others too.
inline bool has_siblings() {
  const auto exceeds = [](const char* name, long least) {
    const char* text = std::getenv(name);
    return text != nullptr && std::strtol(text, nullptr, 10) > least;
  };
  // Under Slurm, mpirun's processes inherit the variables of the step that started its daemons.
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return exceeds("OMPI_COMM_WORLD_SIZE", 1);
  return exceeds("PMI_SIZE", 1) || exceeds("SLURM_STEP_NUM_TASKS", 1) || exceeds("PMI_RANK", 0) ||
         exceeds("PMIX_RANK", 0);
}

}  // namespace voxfit::fem
