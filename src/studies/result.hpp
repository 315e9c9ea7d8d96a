// What a solve, a fit or a sweep found.
#pragma once

#include "ea/population.hpp"
#include "fem/ranks/launch.hpp"
#include "fem/solvers/iteration/convergence.hpp"
#include "src/experiment/specimen_measures.hpp"
#include "voxfit/outcome.hpp"

namespace voxfit {

struct LoadSolution {
  fem::Field displacements;      ///< in the mesh's frame
  std::vector<Point> reactions;  ///< for each boundary
  fem::Convergence convergence;
  double relative_residual = 0;
  double force_error = 0;  ///< estimated, of the reactions, relative to the largest force
  Misfit misfit;
  double neighbour_correlation = 0;  ///< of a fit's residuals
  std::optional<SpecimenMeasures> measures;
  Index steps = 0;  ///< that a time history has taken; the rest is of its last
  Columns history;  ///< some rows of its reactions and energies
};

/// Of two moduli that the data fix only together.
struct Ratio : Estimate {
  Index over, under;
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

/// The misfit above its least, on a grid over one or two parameters. The others follow them as
/// their correlations say.
struct MisfitSection {
  std::vector<Index> parameters;
  std::vector<std::vector<double>> values;  ///< of each of those
  Eigen::VectorXd rises;                    ///< the first parameter changes fastest
};

/// How far the reduced model was from the full solves that checked it, at the worst.
struct Gap {
  double force = 0;  ///< relative to the load's largest force
  double misfit = 0;
  double relative_misfit = 0;
  Index checks = 0;

  void include(const Gap& other);
};

/// Of one parameter's posterior.
struct Marginal {
  double median, low, high;  ///< the last two hold 95%
  double std;
  double r_hat;
  double effective_draws;
};

struct Posterior {
  Eigen::MatrixXd genes;  ///< a column for each draw
  std::vector<Marginal> marginals;
  Index chains = 0;
  double temperature = 1;
  Gap gap;
};

/// Sobol's indices of one output, for each parameter.
struct Influence {
  std::string output;
  Eigen::VectorXd first, total;
  double error;  ///< the largest standard error among them
};

struct Sweep {
  Index rows = 0;  ///< that were written
  Index basis = 0;
  Gap gap;
  std::vector<std::optional<Point>> sigmas;  ///< for each load with measured displacements
  std::vector<Influence> influences;
  Columns sample;  ///< some of the rows, from all over
};

struct Seconds {
  double read = 0;
  double setup = 0;
  double solve = 0;
  double write = 0;
  double total = 0;
};

/// What one rank had and did.
struct RankShare {
  Index elements;
  std::size_t peak_memory;
  fem::Traffic traffic;
};

struct Result {
  std::string command;
  std::string device;
  bool converged = true;
  bool out_of_time = false;
  std::vector<Material> materials;  ///< a sweep has neither these nor loads
  std::vector<LoadSolution> loads;
  std::vector<std::string> warnings;
  Index full_solves = 0;
  Index iterations = 0;
  Seconds seconds;
  std::vector<RankShare> shares;  ///< empty without a launcher

  // A solve has none of these.
  Index evaluations = 0;
  std::optional<std::uint32_t> inputs;  ///< their checksum
  Index resumed_steps = 0;
  std::optional<Sweep> sweep;

  // Only a fit has these.
  std::vector<Estimate> parameters;
  Eigen::MatrixXd correlations;
  std::vector<Ratio> combinations;
  std::vector<Refit> refits;
  std::vector<MisfitSection> landscape;
  std::vector<Generation> generations;
  std::vector<Round> rounds;
  std::vector<ea::Individual> population;
  std::optional<Posterior> posterior;
  /// With the chi2 of each load that has measurements as its objectives.
  std::vector<ea::Individual> front;

  /// Marks the result as not converged.
  void fail(std::string warning) {
    converged = false;
    warnings.push_back(std::move(warning));
  }
};

/// All that a command's outcome is made of.
struct Findings {
  Model model;
  Result result = {};
  std::vector<std::string> arguments = {};  ///< of a command line that repeats the run
  std::uint64_t seed = 0;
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
