// Solves of a model's loads on the whole mesh, counted, reported, and kept in the job's journal.
#pragma once

#include "fem/stepping/newmark.hpp"
#include "src/job/job.hpp"
#include "src/studies/result.hpp"

namespace voxfit {

/// Gets a time history's state after each step, from 1 on.
using StepObserver = std::function<void(Index load, Index step, fem::Newmark& state)>;

class FullModel {
 public:
  /// Keeps a reference to the model. Throws InputError where its factors would not fit.
  FullModel(const Model& model, kernels::Device& device, Job job = {});
  FullModel(const FullModel&) = delete;
  FullModel& operator=(const FullModel&) = delete;

  /// Chooses what the following solves are for. Choosing the same again costs nothing.
  void prepare(Index load, const std::vector<Material>& materials);

  /// Makes the next `prepare` count, as it must after a load's displacements have changed.
  void forget() { materials_.clear(); }

  /// The case's own.
  fem::Accuracy accuracy() const;
  fem::DoubleVector zero_vector() const { return solver_.zero_vector(); }

  /// Improves the guess `u`. Unless a reduction may end it, it goes on until the forces are right.
  LoadSolution solve(fem::DoubleVector& u, const fem::Accuracy& accuracy);
  /// How many derivatives may be asked for together: one for each rank that holds the whole model.
  Index at_a_time() const { return job_.spread.size(); }
  /// As Solver::solve_derivative, for each of the rates. The held components of `u` are set first.
  std::vector<fem::Convergence> solve_derivatives(fem::DoubleVector& u,
                                                  const std::vector<fem::Elasticity>& rates,
                                                  std::span<fem::DoubleVector> derivatives,
                                                  const fem::Accuracy& accuracy);
  /// The field under other values at the held entries, and other forces, which may be empty. Clears
  /// `converged` on a failure.
  fem::Field respond(const Eigen::VectorXd& held, const fem::Field& forces, double tolerance,
                     bool& converged);
  double estimate_error(fem::DoubleVector& u);

  /// Adds what a result says of a load to its solution, which is solved first if it is empty.
  LoadSolution finish(Index load, const std::vector<Material>& materials,
                      LoadSolution solution = {});

  /// A load's time history, to its end or to the first step that fails.
  LoadSolution follow(Index load, const std::vector<Material>& materials,
                      const StepObserver& observe);

  const fem::Solver& solver() const { return solver_; }
  void add_work_to(Result& result) const;
  Index solves() const { return solves_; }
  /// For solves that were done elsewhere.
  void count(Index solves, Index iterations);

 private:
  LoadSolution solve_once(fem::DoubleVector& u, const fem::Accuracy& accuracy);
  Checksum key(const fem::Accuracy& accuracy) const;
  LoadSolution examine(fem::Field displacements, const fem::Convergence& convergence);
  /// Runs a solve for each vector, each on another rank, or recalls them. Leaves copies of the
  /// vectors in `fields`, one after the other.
  std::vector<fem::Convergence> step(Checksum inputs, std::span<fem::DoubleVector> vectors,
                                     fem::Field& fields,
                                     const std::function<fem::Convergence(Index)>& solve);

  kernels::Device* device_;
  const Model* model_;
  Job job_;
  fem::Solver solver_;
  Index load_ = 0;
  std::vector<Material> materials_;
  Index solves_ = 0;
  Index iterations_ = 0;
};

/// Names the devices. Puts the model's warnings first in the result, and those of its solves and of
/// the time last.
void conclude(const Model& model, const kernels::Device& device, const Job& job, Result& result);

/// Solves each load once.
Result solve(
    const Model& model, const std::vector<Material>& materials, kernels::Device& device,
    const Job& job = {}, const StepObserver& observe = [](Index, Index, fem::Newmark&) {});

}  // namespace voxfit
