// Chooses the modes by which measured boundaries may differ from their first guess.
//
// A boundary has thousands of unknowns, and each would cost a solve. An adjoint solve finds the one
// error, or mode, that a given pattern of residuals is most sensitive to. Modes are collected for
// the residuals themselves and for each parameter. The reduced problem then fits them, under the
// spline's prior.
#pragma once

#include "src/problem/adjoint.hpp"
#include "src/problem/enrichment.hpp"

namespace voxfit {

class SupportFit {
 public:
  /// Keeps a reference to the reduced problem.
  explicit SupportFit(ReducedProblem& reduced);

  /// Whether no load has a measured boundary.
  bool empty() const;

  /// How exactly the optimum is to be found before `add_modes`, which starts from its residuals.
  Effort effort() const;
  /// Adds the modes that matter most near `genes`, and returns the best genes with them.
  Genes add_modes(Genes genes);
  /// An adjoint's gradient by the boundaries' error, as MeasuredSupports::error takes it, less its
  /// part within the modes.
  Eigen::VectorXd beyond_modes(Index load, const Adjoint& adjoint) const;

  /// Whether all of its solves have converged.
  bool converged() const { return converged_; }

 private:
  /// A column of `beyond_modes` for each column of weights.
  Eigen::MatrixXd gradients(const LoadLinearisation& linear, const Eigen::MatrixXd& weights,
                            const Genes& genes);
  void add_mode(Index load, Eigen::VectorXd error, const Genes& genes);
  bool add_residual_modes(Genes& genes);
  bool add_parameter_modes(Genes& genes);
  double refit(Genes& genes);

  ReducedProblem* reduced_;
  const Problem* problem_;
  /// For each load, its modes as orthonormal columns, as MeasuredSupports::error takes them.
  std::vector<Eigen::MatrixXd> errors_;
  bool converged_ = true;
};

}  // namespace voxfit
