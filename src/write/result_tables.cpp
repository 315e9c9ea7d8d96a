#include "src/write/result_tables.hpp"

namespace voxfit {

void write_residuals(const OpenTable& open, const Experiment& load, const Misfit& misfit) {
  const Cloud& used = load.observation->single_points();
  const Index components = used.components.size();
  std::vector<std::string> headings{"x", "y", "z"};
  for (const char* kind : {"", "model_", "residual_"}) {
    for (const Index c : used.components)
      headings.push_back(std::string(kind) + column_keys[3 + c]);
  }
  headings.emplace_back("weight");
  CsvWriter table = open(load.name() + ".residuals", headings);
  Eigen::Matrix3d turn = Eigen::Matrix3d::Zero();
  turn.topLeftCorner(components, components) = used.to_physical(load.specimen->frame);
  table.add_rows(used.size(), [&](Index p, std::span<double> row) {
    Eigen::Vector3d value = Eigen::Vector3d::Zero();
    Eigen::Vector3d residual = Eigen::Vector3d::Zero();
    row.back() = 1;
    for (Index c = 0; c < components; ++c) {
      value += turn.col(c) * used.values(c, p);
      residual += turn.col(c) * misfit.residuals(p * components + c);
      if (misfit.robust_weights.size() > 0)
        row.back() = std::min(row.back(), misfit.robust_weights(p * components + c));
    }
    Eigen::Vector3d::Map(row.data()) =
        load.specimen->frame.to_physical(to_point(used.positions.col(p)));
    for (Index c = 0; c < components; ++c) {
      row[3 + c] = value(c);
      row[3 + components + c] = value(c) + residual(c);
      row[3 + 2 * components + c] = residual(c);
    }
  });
  table.finish();
}

void write_history(const OpenTable& open, const Parameters& parameters, const SearchLog& log) {
  std::vector<std::string> headings{"generation",  "round",       "evaluations",
                                    "full_solves", "best_misfit", "round_misfit"};
  std::ranges::copy(parameters.names(), std::back_inserter(headings));
  CsvWriter table = open("history", headings);
  for (Index g = 0; g < log.generations.size(); ++g) {
    const Generation& generation = log.generations[g];
    const Round& round = log.rounds[generation.round - 1];
    std::vector<double> row;
    for (const Index count :
         {g + 1, generation.round, generation.evaluations, generation.full_solves}) {
      row.push_back(static_cast<double>(count));
    }
    row.insert(row.end(), {generation.best, round.deviance});
    std::ranges::copy(parameters.values(round.genes.data()), std::back_inserter(row));
    table.add_row(row);
  }
  table.finish();
}

void write_posterior(const OpenTable& open, const Parameters& parameters,
                     const Posterior& posterior) {
  CsvWriter table = open("posterior", parameters.names());
  for (const auto& draw : posterior.genes.colwise()) table.add_row(parameters.values(draw.data()));
  table.finish();
}

std::vector<std::string> front_headings(const Problem& problem, const std::string& suffix) {
  std::vector<std::string> headings = problem.parameters.names();
  for (const Index l : problem.measured())
    headings.push_back(problem.experiments[l].name() + suffix);
  return headings;
}

std::vector<double> front_row(const Parameters& parameters, const ea::Individual& point) {
  std::vector<double> row = parameters.values(point.genes.data());
  row.insert(row.end(), point.objectives.begin(), point.objectives.end());
  return row;
}

void write_front(const OpenTable& open, const Problem& problem,
                 const std::vector<ea::Individual>& front) {
  CsvWriter table = open("pareto", front_headings(problem, ".chi2"));
  for (const ea::Individual& point : front) table.add_row(front_row(problem.parameters, point));
  table.finish();
}

}  // namespace voxfit
