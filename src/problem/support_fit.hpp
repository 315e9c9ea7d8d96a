// Fits the displacements of measured boundaries, and tells what their errors do to the parameters.
//
// A boundary has thousands of unknowns, and each would cost a solve. An adjoint solve finds the one
// error, or mode, that a given pattern of residuals is most sensitive to. Modes are collected for
// the residuals themselves and for each parameter, and are fitted under the spline's prior.
#pragma once

#include "src/problem/reduced_problem.hpp"

namespace voxfit {

class SupportFit {
 public:
  /// Keeps a reference to the reduced problem.
  explicit SupportFit(const ReducedProblem& reduced);

  /// Whether no load has a measured boundary.
  bool empty() const;

  /// The reduced problem's, with the modes among the nuisance, which is not yet eliminated.
  Linearisations linearise(const Genes& genes) const;

  /// Adds the modes that matter most at the optimum for the present displacements.
  void add_modes(const Genes& genes);

  /// Fits the modes and the genes together. Where that gains enough, it moves the full problem's
  /// boundaries, and returns the genes that go with them. The reduced problem must then restart.
  std::optional<Genes> move_boundaries(const Genes& genes);

  /// The covariance that the boundaries' errors outside the modes add, in the coordinates that the
  /// columns of `covariance_root` give.
  Eigen::MatrixXd boundary_covariance(const Genes& genes);

  /// For each column c, by an adjoint solve: the gradient of c' residuals by the boundaries' error,
  /// as MeasuredSupports::error takes it, less its part within the modes.
  Eigen::MatrixXd adjoint_gradient(const LoadLinearisation& linear, const Eigen::MatrixXd& columns,
                                   const Genes& genes);

  /// Whether all of its solves have converged.
  bool converged() const { return converged_; }

 private:
  /// A column for each mode.
  struct Modes {
    Eigen::MatrixXd errors;     ///< orthonormal, as MeasuredSupports::error takes them
    Eigen::MatrixXd samples;    ///< what each adds to the observation
    Eigen::MatrixXd reactions;  ///< and to the measured reactions, in units of sigma
    Eigen::VectorXd amounts;    ///< that the boundaries have been moved by
  };

  Linearisations eliminated(const Genes& genes) const;
  void add_mode(Index load, Eigen::VectorXd error, const Genes& genes);
  bool add_parameter_modes(const Genes& genes);

  const ReducedProblem* reduced_;
  FullProblem* full_;
  const Problem* problem_;
  std::vector<Modes> modes_;  ///< for each load
  bool converged_ = true;
};

}  // namespace voxfit
