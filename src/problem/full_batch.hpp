// A full solve for every individual, many at a time and on all of a job's devices and ranks.
#pragma once

#include <deque>

#include "ea/objective.hpp"
#include "fem/solvers/batch/batch_solver.hpp"
#include "src/job/scheduler.hpp"
#include "src/problem/full_problem.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

class FullBatch {
 public:
  /// Keeps references to its arguments. The surrogate only says how to weigh the measurements, and
  /// `full` counts the solves. `most` individuals come at a time.
  FullBatch(const Surrogate& surrogate, FullModel& full, kernels::Device& device, const Job& job,
            Index most);

  /// Solutions to start every solve from, whose signal also sets the tolerance.
  void start_near(const std::vector<LoadSolution>& solutions);

  /// NaN where a solve failed.
  Responses responses(const Eigen::MatrixXd& genes);
  ea::Objective objective();

  /// Warns of solves that failed.
  void judge(Result& result) const;

 private:
  Eigen::MatrixXd solve_here(const Eigen::MatrixXd& genes);
  void solve_pool(fem::BatchSolver& solver, Index load,
                  const Eigen::Ref<const Eigen::MatrixXd>& genes,
                  Eigen::Ref<Eigen::MatrixXd> responses, std::span<Index> iterations) const;

  const Surrogate* surrogate_;
  FullModel* full_;
  kernels::Device* device_;
  const Job* job_;
  std::deque<fem::BatchSolver> solvers_;
  std::optional<Scheduler> scheduler_;
  std::vector<fem::Field> starts_;
  std::vector<double> tolerances_;
  Index failures_ = 0;
};

}  // namespace voxfit
