// A density law as one phase for each grey value, or for each bin of them.
#pragma once

#include "kernels/elasticity/genes.hpp"
#include "src/specimen/scan.hpp"

namespace voxfit {

using kernels::Material;
using kernels::Phase;

/// Over each element's voxels. Where labels tell them apart, those of a material without a law or a
/// map are left out: an implant's grey is no density of bone.
std::vector<double> mean_greys(const Case& spec, const Scan& scan, const fem::Solid& solid);

/// Renumbers the solid's materials to be indices of the phases, which are sorted by material.
/// Throws InputError where a law may give a modulus that is not positive.
std::vector<Phase> split_into_phases(const Case& spec, const Scan& scan, fem::Solid& solid,
                                     const fem::Communicator& comm);

}  // namespace voxfit
