// A case's misfit and forces for any parameters within its ranges, at microseconds a set: an
// objective for other optimisers and samplers.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "voxfit/diagnostic.hpp"
#include "voxfit/options.hpp"

namespace voxfit {

class [[gnu::visibility("default")]] ReducedModel {
 public:
  struct Parameter {
    std::string name;
    double low, high;
    bool logarithmic;  ///< whether voxfit's own searches and priors are even in its logarithm
  };

  /// Solves in full until the model has `options.accuracy` all over the ranges, as a sweep does.
  /// Writes nothing.
  explicit ReducedModel(const Options& options);

  std::vector<Parameter> parameters() const;
  /// Those of sweep.csv, and then "<load>.chi2" for each load with measurements.
  std::vector<std::string> outputs() const;

  /// Takes the parameters' values set after set, and gives the outputs likewise. A set outside the
  /// ranges gets NaN. Calls from several threads take turns.
  std::vector<double> evaluate(std::span<const double> sets) const;

  /// False where the accuracy was not reached. A warning then says by how much.
  bool converged() const;
  const std::vector<std::string>& warnings() const;
  /// Each of those with its code.
  const std::vector<Diagnostic>& diagnostics() const;
  /// Whether any warning has this code.
  bool has(std::string_view code) const;
  /// The largest relative differences from full solves that had no say in the model.
  double force_error() const;
  double chi2_error() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace voxfit
