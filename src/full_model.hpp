// Solves of a model's loads on the whole mesh, counted, reported, and kept in the job's journal.
#pragma once

#include "fem/solver.hpp"
#include "src/job/job.hpp"
#include "src/result.hpp"

namespace voxfit {

class FullModel {
 public:
  /// Keeps a reference to the model.
  FullModel(const Model& model, kernels::Device& device, Job job = {});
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
  double estimate_error(fem::ExactVector& u);

  /// Adds what a result says of a load to its solution, which is solved first if it is empty.
  LoadSolution finish(Index load, const std::vector<Material>& materials,
                      LoadSolution solution = {});

  Index solves() const { return solves_; }
  Index iterations() const { return iterations_; }
  /// For solves that were done elsewhere.
  void count(Index solves, Index iterations);

 private:
  LoadSolution solve_cold();
  Checksum key(const fem::Accuracy& accuracy) const;
  LoadSolution examine(fem::Field displacements, const fem::Convergence& convergence);
  /// Runs a solve for `u`, or recalls it. Leaves a copy of `u` in `field`.
  fem::Convergence step(Checksum inputs, fem::ExactVector& u, fem::Field& field,
                        const std::function<fem::Convergence()>& solve);

  const Model* model_;
  Job job_;
  fem::Solver solver_;
  Index load_ = 0;
  std::vector<Material> materials_;
  Index solves_ = 0;
  Index iterations_ = 0;
};

/// Puts the model's warnings first in the result, and those of its solves and of the time last.
void judge_solves(const Model& model, const Job& job, Result& result);

/// Solves each load once.
Result solve(const Model& model, const std::vector<Material>& materials, kernels::Device& device,
             const Job& job = {});

}  // namespace voxfit
