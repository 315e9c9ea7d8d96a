// Rules on the numbers that a case and a command give.
#pragma once

#include <map>

#include "src/case/case.hpp"

namespace voxfit {

void check_mass_densities(const Case& spec, Warnings& warnings);

/// Warns of each of a solve's `values` that the case has no range for.
void check_values(const Case& spec, std::map<std::string, double> values, Warnings& warnings);

/// For a command that takes a mapped material as uniform.
void check_unfitted_maps(const Case& spec, Warnings& warnings);

}  // namespace voxfit
