// Greedy training of the basis: it makes the reduced problem right over a whole region, by solving
// in full wherever its estimated error is largest. Each such solve first measures the true error
// there.
#pragma once

#include "fem/reduced/residual_sketch.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {

/// How far the reduced model was from the full solves that checked it, at the worst.
struct ReducedError {
  double force = 0;   ///< relative to the load's largest force
  double misfit = 0;  ///< in the deviance
  double relative_misfit = 0;
  Index checks = 0;

  /// A chi2 may be off by ten times as much as the forces, since it squares small differences.
  bool within(double accuracy) const {
    return force <= accuracy && relative_misfit <= 10 * accuracy;
  }
  void include(const ReducedError& other);
};

class Training {
 public:
  /// Keeps a reference to the reduced problem. `on_solve` is called after each round of full
  /// solves.
  explicit Training(
      ReducedProblem& reduced, std::function<void()> on_solve = [] {});

  /// The most basis vectors that training adds for a load.
  static Index most_solves(Index gene_count) { return std::min<Index>(30 + 20 * gene_count, 300); }

  /// Goes on until what further solves change is within `accuracy` at the corners, at `also` and at
  /// fresh points all over the ranges. Returns whether it got there.
  bool cover_ranges(double accuracy, const Eigen::MatrixXd& also = {});

  /// Goes on until the deviance is right to `tolerance` at the least certain of the points. Returns
  /// the largest error that it met.
  ReducedError cover_points(const Eigen::MatrixXd& points, double tolerance);

  /// Compares the reduced problem with a full solve, which then joins its basis.
  ReducedError check(const Genes& genes, Effort effort);

  ReducedProblem& reduced() { return *reduced_; }
  BasisEnrichment& enrichment() { return enrichment_; }
  /// Whether every full solve so far has converged.
  bool converged() const { return converged_; }

 private:
  /// The estimated error at each candidate, for the reduced problem's k-th load.
  Eigen::ArrayXd estimates(Index k, const Eigen::MatrixXd& candidates);
  Eigen::MatrixXd fresh_candidates(Index step) const;
  ReducedError step_at_worst(Index k, const Eigen::MatrixXd& also);
  /// Between two columns of `Responses`.
  ReducedError error_between(const Eigen::VectorXd& approximate,
                             const Eigen::VectorXd& exact) const;

  ReducedProblem* reduced_;
  BasisEnrichment enrichment_;
  std::vector<fem::ResidualSketch> sketches_;
  std::function<void()> on_solve_;
  std::vector<Index> steps_;  ///< like the sketches, for each of the reduced problem's loads
  bool converged_ = true;
};

}  // namespace voxfit
