// All that a study knows at its end. Its files are made of this.
#pragma once

#include "src/cohort/groups.hpp"
#include "src/cohort/shared_fit.hpp"

namespace voxfit {

struct Cohort {
  std::string case_name;
  std::string table_name;
  Specimens specimens;
  std::vector<RowResult> rows;           ///< each specimen's own fit
  SharedFit shared;                      ///< whose rows are those, where nothing is shared
  std::vector<ParameterSample> samples;  ///< for each parameter; of the own fits, for a shared one
  Warnings warnings;
  ExitStatus status;  ///< the gravest of the rows': a failure, then bad input, then no convergence
};

/// Names a row that has no result, and says why.
std::string describe_failure(const Specimens& specimens, Index row, const RowResult& result);

/// Fills in the samples, the warnings and the status.
void conclude(Cohort& cohort);

}  // namespace voxfit
