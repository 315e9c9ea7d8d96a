#include "src/base/errors.hpp"
#include "src/write/fields.hpp"
#include "src/write/report/report.hpp"
#include "src/write/stored_result.hpp"

namespace voxfit {
namespace {

const Findings& findings_in(const Outcome& outcome) {
  if (outcome.findings) return *outcome.findings;
  throw InputError(
      "the run was complete before it was resumed, so its fields and its report are only in its "
      "folder");
}

}  // namespace

std::vector<Diagnostic> Outcome::diagnostics() const { return diagnostics_of(*this); }

bool Outcome::has(std::string_view code) const {
  return std::ranges::count(diagnostics(), code, &Diagnostic::code) > 0;
}

std::optional<ErrorBudget> Outcome::budget(const std::string& parameter) const {
  if (!parameters.contains(parameter)) throw InputError("there is no parameter '{}'", parameter);
  return budget_of(*this, parameter);
}

std::map<std::string, Estimate> Outcome::load_parameters(const std::string& load) const {
  return load_parameters_of(*this, load);
}

StiffnessMatrix Outcome::stiffness() const { return stiffness_of(*this); }

Image Outcome::field(const std::string& load, const std::string& name) const {
  const Solution& solution = findings_in(*this).solution();
  const std::vector<Experiment>& experiments = findings->problem().experiments;
  if (solution.loads.empty()) throw InputError("only a fit and a solve have fields");
  const auto found = std::ranges::find(experiments, load, &Experiment::name);
  if (found == experiments.end()) throw InputError("there is no load '{}'", load);
  const LoadSolution& own = solution.loads[found - experiments.begin()];
  Fields fields(*found->specimen, solution.materials, own.displacements);
  fields.add(strains_at_points(found->as_shown(), own.shown_misfit()));
  return fields.image(name);
}

std::string Outcome::report() const {
  return report_page(findings_in(*this), draw_views(findings_in(*this).problem()));
}

}  // namespace voxfit
