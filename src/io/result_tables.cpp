#include "src/io/result_tables.hpp"

namespace voxfit {

void write_residuals(const Path& file, const Model& model, const Load& load, const Misfit& misfit) {
  const Measurement& measurement = load.comparison.measurement();
  const Index components = measurement.components.size();
  std::vector<std::string> headings{"x", "y", "z"};
  for (const char* kind : {"", "model_", "residual_"}) {
    for (const Index c : measurement.components)
      headings.push_back(std::string(kind) + column_keys[3 + c]);
  }
  CsvWriter table(file, headings);
  for (Index p = 0; p < measurement.locations.size(); ++p) {
    const auto measured = measurement.values.segment(p * components, components);
    const auto residual = misfit.residuals.segment(p * components, components);
    Eigen::VectorXd row(headings.size());
    row << model.frame.to_physical(position(model.mesh, measurement.locations[p])), measured,
        measured + residual, residual;
    table.add_row({row.begin(), row.end()});
  }
  table.finish();
}

void write_history(const Path& file, const Model& model, const Result& result) {
  std::vector<std::string> headings{"generation",  "round",       "evaluations",
                                    "full_solves", "best_misfit", "round_misfit"};
  for (const Parameter& parameter : model.parameters) headings.push_back(parameter.name);
  CsvWriter table(file, headings);
  for (Index g = 0; g < result.generations.size(); ++g) {
    const Generation& generation = result.generations[g];
    const Round& round = result.rounds[generation.round - 1];
    std::vector<double> row;
    for (const Index count :
         {g + 1, generation.round, generation.evaluations, generation.full_solves}) {
      row.push_back(static_cast<double>(count));
    }
    row.insert(row.end(), {generation.best, round.deviance});
    for (const Parameter& parameter : model.parameters) row.push_back(parameter.value(round.genes));
    table.add_row(row);
  }
  table.finish();
}

}  // namespace voxfit
