#include "src/write/report/report.hpp"

#include "src/write/methods.hpp"
#include "src/write/report/page.hpp"
#include "src/write/report/parts.hpp"
#include "src/write/result_json.hpp"

namespace voxfit {
namespace report {
namespace {

/// What the parts share with the page's code and words. Their own keys and the like take the rest
/// of 10 MB.
constexpr Index page_bytes = 9'500'000;
constexpr Index most_case_bytes = 100'000;
constexpr Index most_listed = 200;

void keep_first(Json& members, Index most) {
  if (members.size() > most) members.erase(std::next(members.begin(), most), members.end());
}

/// The head of each list that grows with the case.
Json abridged_result(const Findings& findings) {
  Json json = Json::parse(result_json(findings, {}));
  keep_first(json["model"]["materials"], most_listed);
  keep_first(json["diagnostics"], most_listed);
  json.erase("warnings");
  keep_first(json["combinations"], most_listed);
  keep_first(json["loads"], most_listed);
  for (Json& load : json["loads"]) load.erase("load_shares");
  if (findings.sweep() != nullptr) keep_first(json["sweep"]["indices"], 30);
  return json;
}

Json describe_run(const Findings& findings) {
  const Problem& problem = findings.problem();
  const Case& spec = findings.analysis.spec;
  Json json{{"result", abridged_result(findings)},
            {"file", spec.file.string()},
            {"case", spec.text.substr(0, most_case_bytes)},
            {"whole_case", spec.text.size() <= most_case_bytes},
            {"methods", describe_methods(findings).substr(0, most_case_bytes)},
            {"arguments", findings.arguments},
            {"seed", std::to_string(findings.seed)},
            {"counts",
             {{"materials", spec.materials.size()},
              {"loads", problem.experiments.size()},
              {"warnings", findings.record().warnings.size()}}},
            {"values", total_misfit(problem.experiments, findings.solution()).values},
            {"estimates_sigma", spec.estimates_sigma()},
            {"low", problem.specimen->box.min()},
            {"high", problem.specimen->box.max()},
            {"shift", Eigen::Vector3d(problem.specimen->frame.axes.transpose() *
                                      problem.specimen->frame.corner)},
            {"oblique", !problem.specimen->frame.axes.isIdentity(1e-6)},
            {"loads", Json::array()},
            {"parameters", Json::array()}};
  // JavaScript puts keys that look like numbers first, so the order needs lists.
  for (Index m = 0; m < std::min(spec.materials.size(), most_listed); ++m)
    json["materials"].push_back(spec.materials[m].name);
  for (Index l = 0; l < std::min(problem.experiments.size(), most_listed); ++l)
    json["loads"].push_back(problem.experiments[l].name());
  for (const Parameter& own : problem.parameters) {
    json["parameters"].push_back({{"name", own.name},
                                  {"low", own.map.low},
                                  {"high", own.map.high},
                                  {"logarithmic", own.is_modulus()},
                                  {"unit", own.declaration().unit}});
  }
  for (Index part = 0; part < Budget::part_count; ++part)
    json["remedies"][Budget::names[part]] = remedy_for(static_cast<Budget::Part>(part));
  for (const auto& [file, sum] : findings.analysis.provenance.sources)
    json["sources"].push_back({file.string(), fmt::format("{:08x}", sum)});
  keep_first(json["sources"], most_listed);
  return json;
}

}  // namespace
}  // namespace report

std::string report_page(const Findings& findings, const SpecimenViews& views) {
  using namespace report;
  const Problem& problem = findings.problem();
  Page page;
  page.add("run", describe_run(findings));
  // Each part takes up to its share of what is left, and the slices take the rest.
  const auto room = [&] { return page_bytes - std::min(page.size(), page_bytes - 100'000); };
  page.add("surface", surface_part(findings));
  page.add("map", map_part(*problem.specimen, room() / 20));
  page.add("specimen", specimen_part(problem, views, room() / 6));
  page.add("correlation", correlation_part(problem, findings.solution(), room() / 5));
  page.add("curves", curves_part(findings, room() / 6));
  page.add("agreement", agreement_part(problem, findings.solution(), room() / 3));
  // The ranks must agree on the slices, and the first has the most in its page.
  page.add("slices", slices_part(*problem.specimen, findings.solution(),
                                 problem.mesh().comm().gather(std::vector{room()})[0]));
  return std::move(page).finish();
}

}  // namespace voxfit
