#include "src/cohort/cohort.hpp"

#include "src/base/names.hpp"

namespace voxfit {
namespace {

/// study.csv has the reasons of the others.
constexpr Index most_named_failures = 10;

void warn_of_failures(Cohort& cohort) {
  Index failures = 0;
  for (Index r = 0; r < cohort.rows.size(); ++r) {
    if (cohort.rows[r].is_fitted() || ++failures > most_named_failures) continue;
    warn(cohort.warnings, code::row_failed, "{}",
         describe_failure(cohort.specimens, r, cohort.rows[r]));
  }
  if (failures > most_named_failures)
    warn(cohort.warnings, code::row_failed, "{} more rows have no result; {} says why",
         failures - most_named_failures, study_table_file);
}

}  // namespace

std::string describe_failure(const Specimens& specimens, Index row, const RowResult& result) {
  return fmt::format("row {}, '{}': {}", row + 1, specimens.rows[row].name, result.reason);
}

void conclude(Cohort& cohort) {
  append(cohort.warnings, cohort.specimens.warnings);
  for (Index r = 0; r < cohort.rows.size(); ++r)
    append(cohort.rows[r].warnings, cohort.specimens.rows[r].warnings);
  warn_of_failures(cohort);
  append(cohort.warnings, cohort.shared.warnings);
  for (const std::string& name : parameter_names(cohort.rows)) {
    const bool is_shared = cohort.shared.has(name);
    // It is for such specimens that a parameter is shared.
    Warnings expected;
    cohort.samples.push_back(sample_of(name, cohort.specimens,
                                       is_shared ? cohort.rows : cohort.shared.rows,
                                       is_shared ? expected : cohort.warnings));
  }
  cohort.status = cohort.shared.converged ? ExitStatus::done : ExitStatus::not_converged;
  for (const ExitStatus status :
       {ExitStatus::not_converged, ExitStatus::bad_input, ExitStatus::failed}) {
    if (std::ranges::count(cohort.rows, status, &RowResult::status) > 0) cohort.status = status;
  }
}

}  // namespace voxfit
