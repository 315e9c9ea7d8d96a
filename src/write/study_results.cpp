#include "src/write/study_results.hpp"

#include <charconv>
#include <set>

#include "src/write/csv_writer.hpp"
#include "src/write/json.hpp"

namespace voxfit {
namespace {

using Cells = std::vector<std::string>;

std::string number_cell(double value) { return std::isnan(value) ? "" : fmt::to_string(value); }

/// A spreadsheet may take a number for one, even with a minus in front.
std::string carried_cell(const std::string& cell) {
  double value = 0;
  const char* end = cell.data() + cell.size();
  return std::from_chars(cell.data(), end, value).ptr == end && std::isfinite(value)
             ? cell
             : csv_text(cell);
}

Cells result_headings(const Cohort& cohort) {
  Cells headings{"name", "status"};
  for (const ParameterSample& sample : cohort.samples) {
    for (const char* suffix : {"", ".total_std", ".std"}) headings.push_back(sample.name + suffix);
    if (!cohort.shared.has(sample.name)) continue;
    for (const char* suffix : {".alone", ".alone.total_std"})
      headings.push_back(sample.name + suffix);
  }
  headings.insert(headings.end(), {"bone_volume_fraction", "chi2", "warnings", "reason"});
  return headings;
}

/// Those of the table. One that the results have too gets a prefix.
Cells carried_headings(const Cohort& cohort) {
  const Cells taken = result_headings(cohort);
  Cells headings;
  for (const auto& [heading, key, has_default] : cohort.specimens.columns)
    headings.push_back(!key.empty()                             ? key
                       : std::ranges::count(taken, heading) > 0 ? "table:" + heading
                                                                : heading);
  return headings;
}

/// A fit that did not converge leaves no number that could be taken for a result.
Cells result_cells(const Cohort& cohort, Index r) {
  const RowResult& row = cohort.rows[r];
  Cells cells{csv_text(cohort.specimens.rows[r].name),
              fmt::to_string(static_cast<int>(row.status))};
  const auto add = [&](const RowParameter* own, double RowParameter::*quantity) {
    cells.push_back(own != nullptr && row.is_fitted() ? number_cell(own->*quantity) : "");
  };
  for (const ParameterSample& sample : cohort.samples) {
    for (const auto quantity : {&RowParameter::value, &RowParameter::total_std, &RowParameter::std})
      add(cohort.shared.rows[r].find(sample.name), quantity);
    if (!cohort.shared.has(sample.name)) continue;
    for (const auto quantity : {&RowParameter::value, &RowParameter::total_std})
      add(row.find(sample.name), quantity);
  }
  std::set<std::string> codes;
  for (const Diagnostic& warning : row.warnings) codes.insert(warning.code);
  cells.insert(cells.end(), {number_cell(row.bone_volume_fraction), number_cell(row.chi2),
                             fmt::to_string(fmt::join(codes, " ")), csv_text(row.reason)});
  return cells;
}

Json estimates_json(const std::vector<RowParameter>& parameters) {
  Json json = Json::object();
  for (const RowParameter& own : parameters) {
    json[own.name] = {{"value", own.value},
                      {"std", own.std},
                      {"total_std", own.total_std},
                      {"identifiable", own.identifiable},
                      {"at_bound", own.at_bound}};
  }
  return json;
}

Json group_json(const Group& group) {
  Json json{{"name", group.name},       {"count", group.count},
            {"mean", group.mean},       {"standard_error", group.standard_error},
            {"scatter", group.scatter}, {"error", group.error},
            {"between", group.between}};
  if (const auto& own = group.difference) {
    json["difference"] = {{"from", own->from},
                          {"value", own->value},
                          {"standard_error", own->standard_error},
                          {"interval", own->interval},
                          {"p", own->p}};
  }
  return json;
}

Json sample_json(const Cohort& cohort, const ParameterSample& sample) {
  const auto has_it = [&](const RowResult& row) { return row.find(sample.name) != nullptr; };
  Json json{{"parameter", sample.name},
            {"unit", std::ranges::find_if(cohort.rows, has_it)->find(sample.name)->unit},
            {"all", group_json(sample.all)},
            {"volume_correlation", sample.volume_correlation},
            {"groupings", Json::array()}};
  for (const auto& [column, groups] : sample.groupings) {
    Json& own = json["groupings"].emplace_back(Json{{"column", carried_headings(cohort)[column]}});
    for (const Group& group : groups) own["groups"].push_back(group_json(group));
  }
  return json;
}

Json specimen_json(const Cohort& cohort, Index r) {
  const SpecimenRow& specimen = cohort.specimens.rows[r];
  const RowResult& row = cohort.rows[r];
  Json json{{"name", specimen.name},
            {"status", row.status},
            {"reason", row.reason},
            {"folder", specimen.folder},
            {"report", row.has_report},
            {"cells", specimen.cells},
            {"parameters", estimates_json(cohort.shared.rows[r].parameters)},
            {"bone_volume_fraction", row.bone_volume_fraction},
            {"chi2", row.chi2},
            {"diagnostics", diagnostics_json(row.warnings)}};
  if (!cohort.shared.parameters.empty()) json["alone"] = estimates_json(row.parameters);
  return json;
}

std::string study_methods(const Cohort& cohort) {
  const auto first = std::ranges::find_if(cohort.rows, &RowResult::is_fitted);
  if (first == cohort.rows.end()) return "";
  std::string text = fmt::format(
      "Of {} specimens, {} were fitted. The settings and figures that follow are those of '{}'. {}",
      cohort.rows.size(), std::ranges::count_if(cohort.rows, &RowResult::is_fitted),
      cohort.specimens.rows[first - cohort.rows.begin()].name, first->methods);
  Cells shared;
  for (const RowParameter& own : cohort.shared.parameters) shared.push_back(own.name);
  if (!shared.empty()) {
    text += fmt::format(
        " All specimens shared {}, found by generalised least squares with each specimen's total "
        "covariance, "
        "and with the scatter between specimens by Paule and Mandel's method.",
        fmt::join(shared, ", "));
  }
  if (std::ranges::count(cohort.warnings, code::specimen_left_out.name, &Diagnostic::code) > 0)
    text +=
        " Values that the data left open, or that lay at the end of their range, were left out of "
        "the means.";
  const auto is_compared = [](const Grouping& grouping) {
    return std::ranges::any_of(grouping.groups,
                               [](const Group& group) { return group.difference.has_value(); });
  };
  if (!cohort.samples.empty() && std::ranges::any_of(cohort.samples[0].groupings, is_compared)) {
    text +=
        " Groups were compared by Welch's t-test, with variances of at least those of the "
        "specimens' own errors, and "
        "without correction for multiple comparisons.";
  }
  return text;
}

std::string group_line(const std::string& label, const Group& group) {
  if (group.count == 0) return fmt::format("{:<28} {:>3}\n", label, 0);
  const auto number = [](double value, int digits) {
    return std::isnan(value)                             ? ""
           : std::abs(value) >= std::pow(10, digits - 1) ? fmt::format("{:.0f}", value)
                                                         : fmt::format("{:.{}g}", value, digits);
  };
  std::string line = fmt::format("{:<28} {:>3} {:>10} {:>10} {:>10} {:>10}", label, group.count,
                                 number(group.mean, 4), number(group.standard_error, 2),
                                 number(group.scatter, 2), number(group.error, 2));
  if (const auto& own = group.difference) {
    line += fmt::format("\n    differs from {} by {} (95%: {} to {}; Welch's p = {:.2g})",
                        own->from, number(own->value, 3), number(own->interval[0], 3),
                        number(own->interval[1], 3), own->p);
  }
  return line + "\n";
}

}  // namespace

std::string study_csv(const Cohort& cohort) {
  Cells headings = result_headings(cohort);
  for (const std::string& heading : carried_headings(cohort)) headings.push_back(heading);
  for (std::string& heading : headings) heading = csv_text(heading);
  std::string text = fmt::format("{}\n", fmt::join(headings, ","));
  for (Index r = 0; r < cohort.rows.size(); ++r) {
    Cells cells = result_cells(cohort, r);
    for (const std::string& cell : cohort.specimens.rows[r].cells)
      cells.push_back(carried_cell(cell));
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

std::string study_json(const Cohort& cohort) {
  Json json{{"format", result_format},
            {"version", VOXFIT_VERSION},
            {"command", "study"},
            {"case", cohort.case_name},
            {"table", cohort.table_name},
            {"status", cohort.status},
            {"converged", cohort.status == ExitStatus::done},
            {"parameters", estimates_json(cohort.shared.parameters)},
            {"samples", Json::array()},
            {"columns", carried_headings(cohort)},
            {"rows", Json::array()},
            {"methods", study_methods(cohort)}};
  if (const SharedFit& shared = cohort.shared; shared.specimens > 0)
    json["shared"] = {
        {"specimens", shared.specimens}, {"chi2", shared.chi2}, {"freedom", shared.freedom}};
  for (const ParameterSample& sample : cohort.samples)
    json["samples"].push_back(sample_json(cohort, sample));
  for (Index r = 0; r < cohort.rows.size(); ++r) json["rows"].push_back(specimen_json(cohort, r));
  add_warnings(cohort.warnings, json);
  return text_of(json);
}

std::string summarise(const Cohort& cohort) {
  std::string text;
  for (const RowParameter& own : cohort.shared.parameters) {
    text += fmt::format("shared {} = {:.5g}, total_std {:.2g}, from {} specimens\n", own.name,
                        own.value, own.total_std, cohort.shared.specimens);
  }
  if (!cohort.samples.empty()) {
    text += fmt::format("{:<28} {:>3} {:>10} {:>10} {:>10} {:>10}\n", "parameter (E: MPa)", "n",
                        "mean", "its error", "scatter", "each error");
  }
  for (const ParameterSample& sample : cohort.samples) {
    text += group_line(sample.name + (cohort.shared.has(sample.name) ? ", each alone" : ""),
                       sample.all);
    for (const auto& [column, groups] : sample.groupings) {
      for (const Group& group : groups)
        text += group_line(
            fmt::format("  {}: {}", cohort.specimens.columns[column].heading, group.name), group);
    }
  }
  const auto is_warned = [](const RowResult& row) {
    return row.is_fitted() && !row.warnings.empty();
  };
  return text + fmt::format("{} of {} specimens fitted, {} of them with warnings\n",
                            std::ranges::count_if(cohort.rows, &RowResult::is_fitted),
                            cohort.rows.size(), std::ranges::count_if(cohort.rows, is_warned));
}

}  // namespace voxfit
