// The full solves of a fit. Each starts from the reduced model, and improves it.
#pragma once

#include "src/problem/full_problem.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

/// How closely the full and the reduced misfit must agree, and how exact chi2 is in the end.
inline constexpr double chi2_tolerance = 0.1;

struct Trial {
  Genes genes;
  std::vector<LoadSolution> loads;  ///< empty for those with nothing to compare

  bool converged = true;
  /// Whether the solves were exact enough for `chi2_tolerance`.
  bool exact = true;
};

class Enrichment {
 public:
  enum class Effort {
    scouting,  ///< rough, and at a point that says nothing about the best
    rough,     ///< enough to steer the search
    checking,  ///< to the case's tolerance, and at least to six digits
    exact      ///< enough for `chi2_tolerance`
  };

  /// Keeps references to all three.
  Enrichment(const Model& model, FullModel& full, Surrogate& surrogate);

  Trial solve_at(const Genes& genes, Effort effort) {
    return solve_at(genes, effort, surrogate_->loads());
  }
  Trial solve_at(const Genes& genes, Effort effort, const std::vector<Index>& loads);

  /// Makes the reduced model's derivatives exact at a point that was just solved. Returns whether
  /// the solves converged.
  bool add_sensitivities(const Genes& genes);
  /// Whether the derivatives were made exact near enough for error bars here.
  bool has_sensitivities(const Genes& genes) const;

  /// How wrong the reduced model's chi may be, by the residual of its solution, in the units of
  /// sigma of the best solutions.
  double doubt_at(const Genes& genes, const std::vector<LoadSolution>& best);

  const std::vector<Genes>& solved() const { return solved_; }

 private:
  /// Prepares the load, and leaves its reduced solution in `u_`.
  Eigen::VectorXd guess(Index load, const Genes& genes);
  double tolerance_for(const Misfit& misfit) const;

  const Model* model_;
  FullModel* full_;
  Surrogate* surrogate_;
  fem::DoubleVector u_;
  std::vector<double> tolerances_;  ///< for each load, from its last solve
  std::vector<Genes> solved_;
  Genes differentiated_;
};

}  // namespace voxfit
