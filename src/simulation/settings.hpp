// A laboratory's settings, checked against the specimen.
#pragma once

#include "src/specimen/specimen.hpp"
#include "voxfit/laboratory.hpp"

namespace voxfit {

/// With all that was left out but the rigid motion, and with a grey for every material. Throws
/// InputError, which names a setting by its flag.
Laboratory complete_settings(Laboratory laboratory, const Specimen& specimen, std::uint64_t seed);

/// The greatest density among a material's phases, which a scan shows in the material's own grey.
double greatest_density(const Specimen& specimen, Index material);

}  // namespace voxfit
