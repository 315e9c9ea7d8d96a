// What a run needs at the least, and what to do where that is too much.
#pragma once

#include "src/studies/findings.hpp"

namespace voxfit {

/// What a case is for, by its ranges and measurements.
Command usual_command(const Problem& problem);

/// An estimate of the peak in bytes, with the smallest batches and a basis of the usual size.
std::size_t memory_needed(const Analysis& analysis, Command command);

/// The line that `check` prints on it.
std::string describe_memory(const Analysis& analysis, std::size_t factor_bytes);

/// Throws InputError where the command needs more than the options allow.
void require_memory(const Analysis& analysis, Command command, const Options& options);

/// Throws InputError with the size needed, and the least `coarsen` that would fit. `limit_name` is
/// as in "this machine has".
[[noreturn]] void refuse_size(const Analysis& analysis, Command command, std::size_t limit,
                              const std::string& limit_name, const Arrays& arrays);

}  // namespace voxfit
