#include "src/base/errors.hpp"
#include "src/write/fields.hpp"
#include "src/write/report/report.hpp"

namespace voxfit {
namespace {

const Findings& findings_in(const Outcome& outcome) {
  if (outcome.findings) return *outcome.findings;
  throw InputError(
      "the run was complete before it was resumed, so its fields and its report are only in its "
      "folder");
}

}  // namespace

Image Outcome::field(const std::string& load, const std::string& name) const {
  const Model& model = findings_in(*this).model;
  const Result& result = findings->result;
  if (result.loads.empty()) throw InputError("only a fit and a solve have fields");
  const auto found = std::ranges::find(model.loads, load, &Load::name);
  if (found == model.loads.end()) throw InputError("there is no load '{}'", load);
  return Fields(model, result.materials, result.loads[found - model.loads.begin()].displacements)
      .image(name);
}

std::string Outcome::report() const {
  return report_page(findings_in(*this), draw_views(findings_in(*this).model));
}

}  // namespace voxfit
