// run.h5: the case, the rounds of the search and its final population.
#pragma once

#include "src/result.hpp"

namespace voxfit {

void write_run(const Path& file, const Model& model, const Result& result);

}  // namespace voxfit
