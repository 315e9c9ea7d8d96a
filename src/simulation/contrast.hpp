// How bright each element of a specimen is in a scan.
#pragma once

#include "src/simulation/settings.hpp"

namespace voxfit {

/// Each element's grey less the void's. It is in proportion to the density where there is a density
/// law, and varies with the mineralisation. The settings must be complete.
std::vector<float> element_contrasts(const Specimen& specimen, const Laboratory& laboratory,
                                     std::uint64_t seed);

}  // namespace voxfit
