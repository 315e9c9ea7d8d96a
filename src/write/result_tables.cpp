#include "src/write/result_tables.hpp"

namespace voxfit {

void write_residuals(const OpenTable& open, const Model& model, const Load& load,
                     const Misfit& misfit) {
  const Cloud& used = load.comparison.measurement().used;
  const Index components = used.components.size();
  std::vector<std::string> headings{"x", "y", "z"};
  for (const char* kind : {"", "model_", "residual_"}) {
    for (const Index c : used.components)
      headings.push_back(std::string(kind) + column_keys[3 + c]);
  }
  headings.emplace_back("weight");
  CsvWriter table = open(load.name + ".residuals", headings);
  const Eigen::MatrixXd turn = used.to_physical(model.frame);
  for (Index p = 0; p < used.size(); ++p) {
    const Eigen::VectorXd value = turn * used.values.col(p);
    const Eigen::VectorXd residual = turn * misfit.residuals.segment(p * components, components);
    Eigen::VectorXd row(headings.size());
    row << model.frame.to_physical(to_point(used.positions.col(p))), value, value + residual,
        residual, misfit.trust.segment(p * components, components).minCoeff();
    table.add_row({row.begin(), row.end()});
  }
  table.finish();
}

void write_history(const OpenTable& open, const Model& model, const Result& result) {
  std::vector<std::string> headings{"generation",  "round",       "evaluations",
                                    "full_solves", "best_misfit", "round_misfit"};
  std::ranges::copy(model.parameters.names(), std::back_inserter(headings));
  CsvWriter table = open("history", headings);
  for (Index g = 0; g < result.generations.size(); ++g) {
    const Generation& generation = result.generations[g];
    const Round& round = result.rounds[generation.round - 1];
    std::vector<double> row;
    for (const Index count :
         {g + 1, generation.round, generation.evaluations, generation.full_solves}) {
      row.push_back(static_cast<double>(count));
    }
    row.insert(row.end(), {generation.best, round.deviance});
    std::ranges::copy(model.parameters.values(round.genes.data()), std::back_inserter(row));
    table.add_row(row);
  }
  table.finish();
}

void write_posterior(const OpenTable& open, const Model& model, const Posterior& posterior) {
  CsvWriter table = open("posterior", model.parameters.names());
  for (const auto& draw : posterior.genes.colwise())
    table.add_row(model.parameters.values(draw.data()));
  table.finish();
}

void write_front(const OpenTable& open, const Model& model,
                 const std::vector<ea::Individual>& front) {
  std::vector<std::string> headings = model.parameters.names();
  for (const Load& load : model.loads) {
    if (!load.comparison.empty()) headings.push_back(load.name + ".chi2");
  }
  CsvWriter table = open("pareto", headings);
  for (const ea::Individual& point : front) {
    std::vector<double> row = model.parameters.values(point.genes.data());
    row.insert(row.end(), point.objectives.begin(), point.objectives.end());
    table.add_row(row);
  }
  table.finish();
}

}  // namespace voxfit
