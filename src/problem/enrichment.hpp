// Full solves that start from the reduced problem, and whose results join its basis.
#pragma once

#include "src/problem/reduced_problem.hpp"

namespace voxfit {

struct SolvedTrial : Trial {
  std::vector<LoadSolution> loads = {};  ///< empty for those that were not solved
};

/// It learns from each solve how tight the next one must be, so each search makes one of its own.
class BasisEnrichment : public Enrichment {
 public:
  /// Keeps a reference to the reduced problem.
  explicit BasisEnrichment(ReducedProblem& reduced);

  Trial solve_at(const Genes& genes, Effort effort) override;
  bool add_sensitivities(const Genes& genes, Effort effort) override;
  double incumbent_deviance() const override { return reduced_->deviance(incumbent_); }
  void bound_chi(const Genes& genes, double error) override;

  /// As `solve_at`, but it hands the solutions over, and keeps no incumbent.
  SolvedTrial solve(const Genes& genes, Effort effort) {
    return solve(genes, effort, reduced_->loads());
  }
  SolvedTrial solve(const Genes& genes, Effort effort, const std::vector<Index>& loads);
  /// By the residual of the reduced solution, in the units of sigma of the `best` solutions.
  double error_of_chi(const Genes& genes, const std::vector<LoadSolution>& best);

  /// As ReducedProblem::add_mode for each column, and the modes' responses at these genes join the
  /// basis. Returns whether those solves converged.
  bool add_modes(Index load, const Eigen::MatrixXd& shapes, double deviation, const Genes& genes,
                 Roughness roughness = {});

  /// Its displacements are still on the device.
  std::vector<LoadSolution> take_incumbent() { return std::move(incumbent_); }

 private:
  /// Prepares the load, leaves its reduced solution in `u_`, and returns that one's coordinates.
  Eigen::VectorXd guess(Index load, const Genes& genes);
  /// A copy of `u_`.
  std::shared_ptr<const fem::DoubleVector> keep_solution(Index load);
  /// Gives the reduced problem the modes of a load's platens, if it lacks them.
  bool add_platens(Index load, const Genes& genes);
  double tolerance_of_derivatives(const Genes& genes) const;
  Eigen::MatrixXd fixed_directions(const Genes& genes) const;
  Eigen::MatrixXd without_scale(Index load, const Genes& genes, const Eigen::MatrixXd& rates) const;
  bool add_derivatives(Index load, const Genes& genes, const Eigen::MatrixXd& rates,
                       const fem::Accuracy& accuracy);
  double tolerance_for(const Misfit& misfit) const;

  ReducedProblem* reduced_;
  FullProblem* full_;
  const Problem* problem_;
  fem::DoubleVector u_;
  std::vector<std::shared_ptr<fem::DoubleVector>> kept_;  ///< for each load
  std::vector<double> tolerances_;                        ///< for each load, from its last solve
  std::vector<LoadSolution> incumbent_;
};

}  // namespace voxfit
