// All that one command knows at its end. Its files and its public `Outcome` are made of this.
#pragma once

#include <variant>

#include "src/studies/check.hpp"
#include "src/studies/fit.hpp"
#include "src/studies/homogenise.hpp"
#include "src/studies/solve.hpp"
#include "src/studies/sweep.hpp"

namespace voxfit {

/// In the order of `AnyResult`.
enum class Command { check, solve, fit, sweep, correlate, homogenise };

inline const char* name_of(Command command) {
  return std::array{
      "check", "solve", "fit", "sweep", "correlate", "homogenise"}[static_cast<Index>(command)];
}

/// What it found is in the experiments.
struct CorrelateResult : Record {};

using AnyResult = std::variant<CheckResult, SolveResult, FitResult, SweepResult, CorrelateResult,
                               HomogeniseResult>;

struct Findings {
  Analysis analysis;
  AnyResult result = {};
  std::vector<std::string> arguments = {};  ///< of a command line that repeats the run
  std::uint64_t seed = 0;

  Command command() const { return static_cast<Command>(result.index()); }
  const Problem& problem() const { return analysis.problem; }

  Record& record() {
    return *std::visit([](Record& own) { return &own; }, result);
  }
  const Record& record() const {
    return *std::visit([](const Record& own) { return &own; }, result);
  }
  /// Null for another command.
  const FitResult* fit() const { return std::get_if<FitResult>(&result); }
  const SweepResult* sweep() const { return std::get_if<SweepResult>(&result); }
  const HomogeniseResult* homogenised() const { return std::get_if<HomogeniseResult>(&result); }
  /// Empty unless the command solves for one set of materials.
  const Solution& solution() const {
    static const Solution none;
    if (const auto* solved = std::get_if<SolveResult>(&result)) return *solved;
    if (homogenised() != nullptr) return *homogenised();
    return fit() != nullptr ? *fit() : none;
  }
};

}  // namespace voxfit
