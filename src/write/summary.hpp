// What the commands print.
#pragma once

#include <map>

#include "src/studies/result.hpp"

namespace voxfit {

/// As in "ux = 0 mm, force in z = -100 N".
std::string conditions_of(const BoundarySpec& spec, const fem::Boundary& boundary);

/// What was understood of a case, and the memory that it needs.
std::string describe(const Model& model, std::size_t factor_bytes = 0);

/// `known` values are printed beside the fitted ones.
std::string summarise(const Model& model, const Result& result,
                      const std::map<std::string, double>& known = {});

}  // namespace voxfit
