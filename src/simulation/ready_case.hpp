// The case that fits a virtual experiment, knowing only what a laboratory would.
#pragma once

#include <map>

#include "src/problem/solution.hpp"
#include "src/simulation/settings.hpp"

namespace voxfit {

struct ReadyCase {
  std::string text;
  std::map<std::string, double> truth;  ///< of the parameters that it fits
};

/// One material is told from the void by its grey. Several, or a density law, need labels.
bool needs_labels(const Specimen& specimen);

/// `source` is the case that was solved, with its ranges. They are fitted again, and where it has
/// none the scanned materials' moduli are. The settings must be complete. `from_scans` fits the
/// loaded scans in place of the tables.
ReadyCase ready_case(const Case& source, const Specimen& specimen, const Solution& solution,
                     const Laboratory& laboratory, std::uint64_t seed, bool from_scans = false);

}  // namespace voxfit
