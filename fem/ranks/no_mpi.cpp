// A build without MPI, in which a process is always alone.
#include "fem/ranks/launch.hpp"

namespace voxfit::fem {

bool built_with_mpi() { return false; }

Launch join_launch() {
  if (!is_launched() || !has_siblings()) return {};
  throw ForeignLaunch("this build has no MPI");
}

void leave_launch(const Launch& /*launch*/) {}

void trade(std::span<const Parcel> parcels) {
  if (!parcels.empty()) throw std::logic_error("this build has no MPI");
}

void hand_in_failure(const Launch& /*launch*/, int /*status*/, const std::string& /*message*/) {}

void abort_launch(const Launch& /*launch*/, int /*status*/) {}

Traffic traffic() { return {}; }

}  // namespace voxfit::fem
