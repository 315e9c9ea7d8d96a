// The memory that a run needs at the least.
#pragma once

#include "src/studies/findings.hpp"

namespace voxfit {

/// What a case is for, by its ranges and measurements.
Command usual_command(const Problem& problem);

/// An estimate of the peak in bytes, with the smallest batches and a basis of the usual size.
std::size_t memory_needed(const Analysis& analysis, Command command);

/// The same on a GPU, where several right sides share a pass.
std::size_t gpu_memory_needed(const Analysis& analysis, Command command);

/// The same before there is a mesh: for one that is solid, and for one as porous as coarsened bone.
Range memory_for(double elements, Command command);
/// Of the program itself.
inline constexpr std::size_t program_bytes = std::size_t{40} << 20;

/// The line that `check` prints on it.
std::string describe_memory(const Analysis& analysis, std::size_t factor_bytes);

}  // namespace voxfit
