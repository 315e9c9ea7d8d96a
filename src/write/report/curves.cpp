#include "src/base/statistics.hpp"
#include "src/write/report/parts.hpp"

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

void add_search(const Model& model, const Result& result, Index room, Json& json) {
  // Misfits may be large beside their differences, and the page has single precision.
  const double last = result.rounds.back().deviance;
  json["generations"] =
      thinned({"generation", "round", "rise"}, result.generations.size(), room / 2, [&](Index g) {
        const Generation& own = result.generations[g];
        return std::array{static_cast<double>(g + 1), static_cast<double>(own.round),
                          own.best - last};
      });
  json["rounds"] = thinned(model.parameters.names(), result.rounds.size(), room / 2, [&](Index r) {
    return model.parameters.values(result.rounds[r].genes.data());
  });
}

Json describe_front(const Model& model, const std::vector<ea::Individual>& front, Index room) {
  std::vector<std::string> headings = model.parameters.names();
  for (const Load& load : model.loads) {
    if (!load.comparison.empty()) headings.push_back(load.name);
  }
  return thinned(headings, front.size(), room, [&](Index i) {
    std::vector<double> row = model.parameters.values(front[i].genes.data());
    row.insert(row.end(), front[i].objectives.begin(), front[i].objectives.end());
    return row;
  });
}

}  // namespace

Json curves_part(const Model& model, const Result& result, Index room) {
  Json json{{"landscape", Json::array()}, {"histories", Json::array()}};
  for (const auto& [parameters, values, rises] : result.landscape)
    json["landscape"].push_back(
        {{"parameters", parameters}, {"values", values}, {"rises", floats(rises)}});
  if (!result.rounds.empty()) add_search(model, result, room / 4, json);
  if (const auto& posterior = result.posterior) {
    json["posterior"] =
        thinned(model.parameters.names(), posterior->genes.cols(), room / 2,
                [&](Index i) { return model.parameters.values(posterior->genes.col(i).data()); });
  }
  if (result.front.size() > 1) json["front"] = describe_front(model, result.front, room / 4);
  if (result.sweep) json["rows"] = thinned(result.sweep->sample, room);
  const Index loads = std::min(result.loads.size(), most_pictured_loads);
  for (Index l = 0; l < loads; ++l) {
    const Columns& history = result.loads[l].history;
    json["histories"].push_back(history.values.empty() ? Json() : thinned(history, room / loads));
  }
  return json;
}

}  // namespace voxfit::report
