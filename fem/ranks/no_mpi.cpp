// A build without MPI, in which a process is always alone.
#include "fem/ranks/launch.hpp"

namespace voxfit::fem {

bool built_with_mpi() { return false; }

Launch join_launch() {
  if (!is_launched()) return {};
  throw std::runtime_error("this build has no MPI, so start it without mpirun");
}

void leave_launch(const Launch& /*launch*/) {}

void trade(std::span<const Parcel> parcels) {
  if (!parcels.empty()) throw std::logic_error("this build has no MPI");
}

void hand_in_failure(const Launch& /*launch*/, int /*status*/, const std::string& /*message*/) {}

void abort_launch(int /*status*/) {}

Traffic traffic() { return {}; }

}  // namespace voxfit::fem
