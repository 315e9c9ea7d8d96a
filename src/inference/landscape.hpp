// The misfit around the optimum, for the report.
#pragma once

#include "src/inference/estimates.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

/// The misfit above its least, on a grid over one or two parameters. The others follow them as
/// their correlations say.
struct MisfitSection {
  std::vector<Index> parameters;
  std::vector<std::vector<double>> values;  ///< of each of those
  Eigen::VectorXd rises;                    ///< the first parameter changes fastest
};

/// A section along each parameter, and then over the most correlated pairs. Each reaches a few
/// standard errors from the optimum.
std::vector<MisfitSection> survey_landscape(const ReducedProblem& reduced, const Genes& optimum,
                                            const Estimates& estimates);

}  // namespace voxfit
