// Error bars describe one basin, and the data may allow another.
#pragma once

#include "src/problem/enrichment.hpp"

namespace voxfit {

/// Warns of a set that fits nearly as well as the optimum, far outside the result's error bars.
void warn_of_rival(const Genes& optimum, FullModel& full, Surrogate& surrogate, Result& result);

}  // namespace voxfit
