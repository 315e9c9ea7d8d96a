// How the ranks of a launch share a job.
#pragma once

#include "src/studies/findings.hpp"

namespace voxfit {

/// Whether only the first rank has any work.
bool leaves_ranks_idle(const Case& spec, Command command);

/// Sets the job's communicators, and trades this rank's slab for its share of the model, or for the
/// whole. Returns the ranks that split the model, or nothing on a rank that has no part in the job.
std::optional<fem::Communicator> share_out(const fem::Communicator& readers, Command command,
                                           const Case& spec, SegmentedSpecimen& specimen, Job& job);

}  // namespace voxfit
