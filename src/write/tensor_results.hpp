// What is written and printed of an apparent stiffness.
#pragma once

#include "src/studies/homogenise.hpp"
#include "src/write/json.hpp"

namespace voxfit {

Json describe_tensor(const HomogeniseResult& result);
std::string summarise_tensor(const HomogeniseResult& result);
/// The nearest orthotropic material, as the lines of a case's material.
std::string material_lines(const HomogeniseResult& result);

}  // namespace voxfit
