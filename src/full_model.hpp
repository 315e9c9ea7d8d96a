// Solves of a model's loads on the whole mesh, counted and reported.
#pragma once

#include "fem/solver.hpp"
#include "src/progress.hpp"
#include "src/result.hpp"

namespace voxfit {

class FullModel {
 public:
  /// Keeps a reference to the model.
  FullModel(const Model& model, kernels::Device& device, const Progress& progress);
  FullModel(const FullModel&) = delete;
  FullModel& operator=(const FullModel&) = delete;

  /// Chooses what the following solves are for. Choosing the same again costs nothing.
  void prepare(Index load, const std::vector<Material>& materials);

  /// Makes the next `prepare` count, as it must after a load's displacements have changed.
  void forget() { materials_.clear(); }

  /// The case's own.
  fem::Accuracy accuracy() const;
  fem::ExactVector zero_vector() const { return solver_.zero_vector(); }

  /// Improves the guess `u`.
  LoadSolution solve(fem::ExactVector& u, const fem::Accuracy& accuracy);
  /// As Solver::solve_derivative. The held components of `u` are set first.
  fem::Convergence solve_derivative(fem::ExactVector& u, const std::vector<fem::Lame>& rates,
                                    fem::ExactVector& derivative, const fem::Accuracy& accuracy);
  /// The field under other values at the held entries, and other forces, which may be empty. Clears
  /// `converged` on a failure.
  fem::Field respond(const Eigen::VectorXd& held, const fem::Field& forces, double tolerance,
                     bool& converged);
  double estimate_error(fem::ExactVector& u) { return solver_.estimate_error(u); }

  Index solves() const { return solves_; }

  /// Solves the loads that `solutions` lacks, and fills in all that a solve and a fit share.
  void complete(std::vector<LoadSolution> solutions, Result& result);

 private:
  LoadSolution solve_cold();
  LoadSolution examine(const fem::ExactVector& u, const fem::Convergence& convergence);
  fem::Convergence counted(const fem::Convergence& convergence);

  const Model* model_;
  std::string device_name_;
  fem::Solver solver_;
  Index load_ = 0;
  std::vector<Material> materials_;
  Index solves_ = 0;
  Index iterations_ = 0;
};

/// Solves each load once.
Result solve(const Model& model, const std::vector<Material>& materials, kernels::Device& device,
             const Progress& progress = no_progress);

}  // namespace voxfit
