// What a solve, a fit and a sweep print.
#pragma once

#include <map>

#include "src/studies/findings.hpp"

namespace voxfit {

/// `known` values are printed beside the fitted ones.
std::string summarise(const Findings& findings, const std::map<std::string, double>& known = {});

}  // namespace voxfit
