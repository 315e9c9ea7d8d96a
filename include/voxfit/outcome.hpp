// What a command gives back.
#pragma once

#include <memory>
#include <string_view>

#include "voxfit/data.hpp"
#include "voxfit/diagnostic.hpp"
#include "voxfit/homogenised.hpp"

namespace voxfit {

struct Estimate {
  std::string name;
  double value = 0;
  double std = 0;  ///< infinite where the data say nothing
  bool identifiable = true;
  bool at_bound = false;
  /// The furthest that two halves of the specimen lie from their middle.
  std::optional<double> spread = {};
};

/// The standard error to quote, and its parts by their causes, whose squares add up to its square.
struct ErrorBudget {
  double total_std = 0;  ///< infinite where the data say nothing
  std::map<std::string, double> parts = {};
};

struct Findings;

struct Outcome {
  std::string summary;  ///< what the command line prints
  std::vector<std::string> warnings = {};
  bool converged = true;
  std::map<std::string, Estimate> parameters = {};  ///< of a fit
  std::string json = {};                            ///< the text of result.json
  /// By the name of its file without ".csv", as in "history" and "push.residuals".
  std::map<std::string, Columns> tables = {};
  /// What `field` and `report` work on. A resumed run that was already complete has neither
  /// these nor tables.
  std::shared_ptr<const Findings> findings = {};

  // Programs that were built against an earlier release rely on this struct's size, so it grows by
  // functions alone.

  /// Each of `warnings` with its code, in the same order.
  [[gnu::visibility("default")]] std::vector<Diagnostic> diagnostics() const;
  /// Whether any warning has this code.
  [[gnu::visibility("default")]] bool has(std::string_view code) const;

  /// Of one of `parameters`. Nothing where `search.budget` is false, or release 1 made the result.
  [[gnu::visibility("default")]] std::optional<ErrorBudget> budget(
      const std::string& parameter) const;
  /// The parameters that a load fixes alone. Empty unless several loads are measured.
  [[gnu::visibility("default")]] std::map<std::string, Estimate> load_parameters(
      const std::string& load) const;

  /// The apparent stiffness that `homogenise` found. `json` has all else about it.
  [[gnu::visibility("default")]] StiffnessMatrix stiffness() const;

  /// An array of <load>.vti, as floats over the solid's bounding box, with NaN in the void.
  [[gnu::visibility("default")]] Image field(const std::string& load,
                                             const std::string& name) const;
  /// The text of report.html.
  [[gnu::visibility("default")]] std::string report() const;
};

}  // namespace voxfit
