// A density law as one phase for each grey value, or for each bin of them.
#pragma once

#include "kernels/elasticity/materials.hpp"
#include "src/specimen/scan.hpp"

namespace voxfit {

using kernels::Material;
using kernels::Phase;

/// Renumbers the solid's materials to be indices of the phases, which are sorted by material.
/// Throws InputError where a law may give a modulus that is not positive.
std::vector<Phase> split_into_phases(const Case& spec, const Scan& scan, fem::Solid& solid,
                                     const fem::Communicator& comm);

}  // namespace voxfit
