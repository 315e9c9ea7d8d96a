// run.h5: the case, the checksum of its inputs, the rounds of the search and its final population.
#pragma once

#include "src/base/checksum.hpp"
#include "src/job/search_log.hpp"
#include "src/studies/analysis.hpp"

namespace voxfit {

/// `steps` counts the costly steps that the run has taken.
void write_run(const Path& file, const Analysis& analysis, const SearchLog& log, Checksum inputs,
               std::uint64_t steps);

/// Throws InputError for a file that is damaged, or from a newer voxfit.
Checksum read_run_inputs(const Path& file);

}  // namespace voxfit
