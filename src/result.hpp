// What a solve or a fit found.
#pragma once

#include "ea/population.hpp"
#include "fem/convergence.hpp"
#include "src/specimen_measures.hpp"

namespace voxfit {

struct LoadSolution {
  fem::Field displacements;      ///< in the mesh's frame
  std::vector<Point> reactions;  ///< for each boundary
  fem::Convergence convergence;
  double relative_residual = 0;
  Misfit misfit;
  double neighbour_correlation = 0;  ///< of a fit's residuals
  std::optional<SpecimenMeasures> measures;
};

struct Estimate {
  std::string name;
  double value = 0;
  double std = 0;  ///< infinite where the data say nothing
  bool identifiable = true;
  bool at_bound = false;
  /// The furthest that two halves of the specimen lie from their middle.
  std::optional<double> spread = {};
};

/// On the points to one side of a plane.
struct Refit {
  std::string side;  ///< as in "x-"
  double cut;
  std::vector<Estimate> parameters;
};

struct Generation {
  Index round;
  Index evaluations;
  Index full_solves;
  double best;  ///< the deviance on the reduced model of that round
};

struct Round {
  Genes genes;  ///< the best after the polish
  double deviance;
};

struct Seconds {
  double read = 0;
  double setup = 0;
  double solve = 0;
  double write = 0;
  double total = 0;
};

struct Result {
  std::string command;
  std::string device;
  bool converged = true;
  std::vector<Material> materials;
  std::vector<LoadSolution> loads;
  std::vector<std::string> warnings;
  Index full_solves = 0;
  Index iterations = 0;
  Seconds seconds;

  // Only a fit has these.
  std::vector<Estimate> parameters;
  Eigen::MatrixXd correlations;
  std::vector<Estimate> combinations;
  std::vector<Refit> refits;
  std::vector<Generation> generations;
  std::vector<Round> rounds;
  std::vector<ea::Individual> population;
  Index evaluations = 0;
};

/// Over all loads.
struct MisfitTotals {
  double chi2 = 0;
  double rms = 0;  ///< of the displacement components, in mm
  Index values = 0;
  Index points_used = 0;
  Index points_dropped = 0;
};

MisfitTotals total_misfit(const Model& model, const Result& result);

}  // namespace voxfit
