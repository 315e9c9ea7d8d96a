// What the commands print.
#pragma once

#include <map>

#include "src/result.hpp"

namespace voxfit {

/// What was understood of a case, and the memory that it needs.
std::string describe(const Model& model, std::size_t factor_bytes = 0);

/// `known` values are printed beside the fitted ones.
std::string summarise(const Model& model, const Result& result,
                      const std::map<std::string, double>& known = {});

}  // namespace voxfit
