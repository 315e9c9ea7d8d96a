// Where a load is not the small, elastic one that the case describes.
#pragma once

#include "src/diagnostics/yardstick.hpp"
#include "src/inference/load_fits.hpp"

namespace voxfit {

/// Warns of large strains, of side forces that nobody measured, and of loads whose own parameters
/// differ from the others'. Returns the loads that agree with each other against such an odd one,
/// and so are not to blame for their misfit. All ranks call it.
std::vector<Index> check_loads(const Problem& problem, const Solution& solution,
                               const std::vector<LoadFit>& fits, const Yardstick& yardstick,
                               Warnings& warnings);

}  // namespace voxfit
