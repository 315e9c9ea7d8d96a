#include "src/base/statistics.hpp"
#include "src/write/report/parts.hpp"
#include "src/write/result_tables.hpp"

namespace voxfit::report {
namespace {

constexpr Index most_plotted_rows = 4000;
constexpr Index most_plotted_columns = 200;

/// `row_at` gives a value for each heading.
template <class RowAt>
Json thinned(std::vector<std::string> headings, Index rows, Index room, const RowAt& row_at) {
  headings.resize(std::min(headings.size(), most_plotted_columns));
  const std::vector<Index> chosen =
      scattered(rows, std::min(most_plotted_rows, fitting(room, sizeof(float) * headings.size())));
  Eigen::MatrixXd values(chosen.size(), headings.size());
  for (Index i = 0; i < chosen.size(); ++i)
    values.row(i) = Eigen::RowVectorXd::Map(row_at(chosen[i]).data(), values.cols());
  return {{"headings", headings}, {"values", floats(values)}};
}

Json thinned(const Columns& table, Index room) {
  return thinned(table.headings, table.values[0].size(), room, [&](Index row) {
    std::vector<double> values;
    values.reserve(table.values.size());
    for (const auto& column : table.values) values.push_back(column[row]);
    return values;
  });
}

void add_search(const Parameters& parameters, const SearchLog& log, Index room, Json& json) {
  // Misfits may be large beside their differences, and the page has single precision.
  const double last = log.rounds.back().deviance;
  json["generations"] =
      thinned({"generation", "round", "rise"}, log.generations.size(), room / 2, [&](Index g) {
        const Generation& own = log.generations[g];
        return std::array{static_cast<double>(g + 1), static_cast<double>(own.round),
                          own.best - last};
      });
  json["rounds"] = thinned(parameters.names(), log.rounds.size(), room / 2,
                           [&](Index r) { return parameters.values(log.rounds[r].genes.data()); });
}

void add_fit(const Problem& problem, const FitResult& fit, Index room, Json& json) {
  const Parameters& parameters = problem.parameters;
  for (const auto& [over, values, rises] : fit.landscape)
    json["landscape"].push_back(
        {{"parameters", over}, {"values", values}, {"rises", floats(rises)}});
  if (!fit.search.rounds.empty()) add_search(parameters, fit.search, room / 4, json);
  if (const auto& posterior = fit.posterior) {
    json["posterior"] =
        thinned(parameters.names(), posterior->genes.cols(), room / 2,
                [&](Index i) { return parameters.values(posterior->genes.col(i).data()); });
  }
  if (fit.front.size() > 1) {
    json["front"] = thinned(front_headings(problem, ""), fit.front.size(), room / 4,
                            [&](Index i) { return front_row(parameters, fit.front[i]); });
  }
}

}  // namespace

Json curves_part(const Findings& findings, Index room) {
  Json json{{"landscape", Json::array()}, {"histories", Json::array()}};
  if (const FitResult* fit = findings.fit()) add_fit(findings.problem(), *fit, room, json);
  if (const SweepResult* sweep = findings.sweep()) json["rows"] = thinned(sweep->sample, room);
  const Solution& solution = findings.solution();
  const Index loads = std::min(solution.loads.size(), most_pictured_loads);
  for (Index l = 0; l < loads; ++l) {
    const Columns& history = solution.loads[l].history;
    json["histories"].push_back(history.values.empty() ? Json() : thinned(history, room / loads));
  }
  return json;
}

}  // namespace voxfit::report
