// A Gauss-Newton step of a map's fit, sought among a few changes of the cells.
//
// Each direction costs a solve for its effect on the residuals. After that the step can be found
// again at no cost, for any weights of the penalty's bound. So the iteration for the total
// variation and that for the linear system advance together: a generalised Krylov method.
#pragma once

#include "src/maps/mapped_problem.hpp"
#include "src/maps/total_variation.hpp"

namespace voxfit {

class Subspace {
 public:
  /// Starts with the genes and the amounts alone. Keeps a reference to the problem.
  explicit Subspace(MappedProblem& problem);

  /// The problem's own.
  const Eigen::VectorXd& residuals() const { return residuals_; }
  const Eigen::MatrixXd& by_genes_and_amounts() const { return fixed_; }
  /// Each column without all that the genes and the amounts can explain.
  Eigen::MatrixXd unexplained(Eigen::MatrixXd rows) const;

  /// Adds directions until the step hardly improves, and returns the step.
  MapState descend(const TotalVariation& penalty);
  /// Of the genes, with the map and the amounts free to follow them. Adds the directions in which
  /// the map does.
  Eigen::MatrixXd gene_covariance(const TotalVariation& penalty);

 private:
  void extend(Eigen::VectorXd direction);
  Index size() const { return columns_.cols(); }
  /// The normal matrix of the residuals and of the penalty's bound with these weights.
  Eigen::MatrixXd curvature(const Eigen::VectorXd& bound) const;
  /// Improves the coordinates of the step, and returns the bound's weights there.
  Eigen::VectorXd minimise(const TotalVariation& penalty, Eigen::VectorXd& coordinates) const;
  Eigen::VectorXd deviations_at(const Eigen::VectorXd& coordinates) const;

  MappedProblem* problem_;
  Eigen::VectorXd residuals_;
  Eigen::MatrixXd fixed_;
  Eigen::MatrixXd fixed_basis_;  ///< orthonormal
  /// The residuals' derivatives by the genes, the amounts and then the directions.
  Eigen::MatrixXd columns_;
  Eigen::MatrixXd normal_;
  Eigen::MatrixXd directions_;
  Eigen::MatrixXd direction_jumps_;
};

}  // namespace voxfit
