// A full solve for every individual, many at a time and on all of a job's devices and ranks.
#pragma once

#include <deque>

#include "fem/solvers/batch/batch_solver.hpp"
#include "src/job/scheduler.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

class FullBatch {
 public:
  /// Keeps a reference to the reduced problem, which only says how to whiten the measurements. Its
  /// full problem counts the solves. `most` individuals come at a time.
  FullBatch(const ReducedProblem& reduced, Index most);

  /// Solutions to start every solve from, whose signal also sets the tolerance.
  void start_near(const std::vector<LoadSolution>& solutions);

  /// NaN where a solve failed.
  Responses responses(const Eigen::MatrixXd& genes);
  ea::Objective objective();

  /// How many solves have not converged.
  Index failures() const { return failures_; }

 private:
  Eigen::MatrixXd solve_here(const Eigen::MatrixXd& genes);
  void solve_pool(fem::BatchSolver& solver, Index load,
                  const Eigen::Ref<const Eigen::MatrixXd>& genes,
                  Eigen::Ref<Eigen::MatrixXd> responses, std::span<Index> iterations) const;
  /// A load's rows of `Responses`, or nothing where the field's forces are too uncertain.
  std::optional<Eigen::VectorXd> response(Index load, const fem::Elasticity& elasticity,
                                          fem::Field field) const;

  const ReducedProblem* reduced_;
  FullProblem* full_;
  const Job* job_;
  std::deque<fem::BatchSolver> solvers_;
  std::optional<Scheduler> scheduler_;
  std::vector<fem::Field> starts_;
  std::vector<double> tolerances_;
  Index failures_ = 0;
};

}  // namespace voxfit
