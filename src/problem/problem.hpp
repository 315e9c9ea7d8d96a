// The inverse problem: parameters, and the experiments that are to fix them.
#pragma once

#include "src/experiment/experiment.hpp"
#include "src/parameters/parameters.hpp"

namespace voxfit {

/// A copy shares the specimen and the observations.
struct Problem {
  Parameters parameters;
  SharedSpecimen specimen;
  std::vector<Experiment> experiments;  ///< one for each of the case's loads
  SolverSpec solver;
  std::string where;  ///< the case file, which starts a message about the whole problem

  const fem::Mesh& mesh() const { return specimen->mesh; }
  fem::Elasticity elasticity(const Genes& genes) const {
    return specimen->elasticity(parameters.materials(genes));
  }
  /// The same experiments on another body of the same elements.
  Problem on(const SharedSpecimen& other) const;

  /// The numbers of the experiments that have measurements.
  std::vector<Index> measured() const;
  bool has_measurements() const { return !measured().empty(); }
  bool knows_a_force() const;
  /// Whether only ratios of the moduli can be found.
  bool scale_is_open() const;
};

}  // namespace voxfit
