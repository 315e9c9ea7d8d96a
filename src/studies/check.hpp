// A case looked over, with nothing solved.
#pragma once

#include "src/studies/record.hpp"

namespace voxfit {

struct CheckResult : Record {
  std::size_t factor_bytes = 0;  ///< that a direct or substructured solve would take
};

/// Plans the factors of a method that has them, and returns their bytes. Throws InputError where
/// they would not fit.
std::size_t plan_factors(const Problem& problem, kernels::Device& device, const Job& job);

/// Throws InputError where a case that is meant for a fit could fix nothing.
CheckResult check(const Analysis& analysis, kernels::Device& device, const Job& job = {});

}  // namespace voxfit
