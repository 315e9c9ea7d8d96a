// How the ranks of a launch share a job.
#pragma once

#include "src/studies/findings.hpp"

namespace voxfit {

/// Sets the job's communicators, and cuts the problem down to this rank's share where the ranks
/// split it. Returns false on a rank that has no part in the job.
bool share_out(const fem::Communicator& launched, Command command, Analysis& analysis, Job& job);

}  // namespace voxfit
