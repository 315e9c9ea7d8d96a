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
};

bool built_with_mpi();

/// Starts MPI where a launcher has started this process. Otherwise the process is alone.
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
void abort_launch(int status);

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

}  // namespace voxfit::fem
