// Fits the displacements of measured boundaries, and tells what their errors do to the parameters.
//
// A boundary has thousands of unknowns, and each would cost a solve. An adjoint solve finds the one
// error, or mode, that a given pattern of residuals is most sensitive to. Modes are collected for
// the residuals themselves and for each parameter, and are fitted under the spline's prior.
#pragma once

#include "src/problem/full_problem.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

class SupportFit {
 public:
  /// Keeps references to all three.
  SupportFit(const Model& model, FullModel& full, const Surrogate& surrogate);

  /// The surrogate's, with the modes among the nuisance, which is not yet eliminated.
  std::vector<Evidence> evidence(const Genes& genes) const;

  /// Adds the modes that matter most at the optimum for the present displacements.
  void explore(const Genes& genes);

  /// Fits the modes and the genes together. Where that gains enough, it moves the boundaries of
  /// `model`, which is this one's own, and returns the genes that go with them.
  std::optional<Genes> move_boundaries(const Genes& genes, Model& model);

  /// The covariance that the errors outside the modes add, in the columns of the covariance's root.
  Eigen::MatrixXd leak(const Genes& genes);

  /// For each column c, the gradient of c . residuals by the boundaries' error, as
  /// MeasuredSupports::error takes it, less its part along the modes. Each costs one adjoint solve.
  Eigen::MatrixXd adjoint_gradient(const Evidence& evidence, const Eigen::MatrixXd& columns,
                                   const Genes& genes);

  bool converged() const { return converged_; }

 private:
  struct Modes {
    Eigen::MatrixXd errors;  ///< orthonormal, as MeasuredSupports::error takes them
    Eigen::MatrixXd samples;
    Eigen::MatrixXd reactions;  ///< in units of sigma
    Eigen::VectorXd amounts;    ///< that the boundaries have been moved by
  };

  std::vector<Evidence> eliminated(const Genes& genes) const;
  void add_mode(Index load, Eigen::VectorXd error, const Genes& genes);
  bool add_parameter_modes(const Genes& genes);

  const Model* model_;
  FullModel* full_;
  const Surrogate* surrogate_;
  std::vector<Modes> modes_;  ///< for each load
  bool converged_ = true;
};

}  // namespace voxfit
