// Makes the reduced model right over a whole region, by solving in full wherever its estimated
// error is largest. Each such solve first measures the true error there.
#pragma once

#include "fem/reduced/residual_sketch.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {

class Coverage {
 public:
  /// Keeps references to all. `on_solve` is called after each round of full solves.
  Coverage(FullModel& full, Surrogate& surrogate, kernels::Device& device,
           std::function<void()> on_solve);

  /// The most basis vectors that covering adds for a load.
  static Index most_solves(Index gene_count) { return std::min<Index>(30 + 20 * gene_count, 300); }

  /// Goes on until further solves change no force by `accuracy`, and no deviance by ten times that,
  /// at the corners, at `also` and at fresh points all over the ranges. Returns whether it got
  /// there.
  bool cover_ranges(double accuracy, const Eigen::MatrixXd& also = {});

  /// Goes on until the deviance is right to `tolerance` at the least certain of the points. Returns
  /// the largest gap that it met.
  Gap cover_points(const Eigen::MatrixXd& points, double tolerance);

  /// Compares the reduced model with a full solve, which then joins its basis.
  Gap check(const Genes& genes, Enrichment::Effort effort);

  Enrichment& enrichment() { return enrichment_; }
  /// Whether every solve so far has.
  bool converged() const { return converged_; }

 private:
  /// Of each candidate, for the surrogate's k-th load.
  Eigen::ArrayXd estimates(Index k, const Eigen::MatrixXd& candidates);
  Eigen::MatrixXd fresh_candidates(Index step) const;
  Gap step_at_worst(Index k, const Eigen::MatrixXd& also);
  Gap gap_between(const Eigen::VectorXd& reduced, const Eigen::VectorXd& full) const;

  Surrogate* surrogate_;
  kernels::Device* device_;
  Enrichment enrichment_;
  std::vector<fem::ResidualSketch> sketches_;
  std::function<void()> on_solve_;
  std::vector<Index> steps_;  ///< like the sketches, for each of the surrogate's loads
  bool converged_ = true;
};

}  // namespace voxfit
