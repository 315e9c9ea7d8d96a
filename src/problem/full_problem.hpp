// A problem's solves on the whole mesh: counted, reported, and kept in the job's journal.
#pragma once

#include "fem/mechanics/readout.hpp"
#include "fem/reduced/reduced_model.hpp"
#include "fem/stepping/newmark.hpp"
#include "src/job/job.hpp"
#include "src/problem/problem.hpp"
#include "src/problem/solution.hpp"

namespace voxfit {

/// Gets a time history's state after each step, from 1 on.
using StepObserver = std::function<void(Index load, Index step, fem::Newmark& state)>;

/// When a solve that needs few digits ends: at an estimated error, or as soon as its first error is
/// expected to have shrunk by a factor. The second is cheaper, and may miss soft modes.
struct Roughness {
  double tolerance = 1e-3;
  double reduction = 0;
  bool unconfirmed = reduction > 0;  ///< as in fem::Accuracy, like the next
  double energy_weight = 0;
};

/// Other values at a load's held entries, and other forces, which may be empty.
struct RightSide {
  Eigen::VectorXd held;
  fem::Field forces = {};
};

/// Consecutive right sides that are solved together.
struct Pass {
  Index first;
  Index size;
};

class FullProblem {
 public:
  /// Throws InputError where the factors of its solver would not fit.
  FullProblem(const Problem& problem, kernels::Device& device, Job job = {});
  FullProblem(const FullProblem&) = delete;
  FullProblem& operator=(const FullProblem&) = delete;

  /// With its boundaries as they were last prescribed.
  const Problem& problem() const { return problem_; }
  kernels::Device& device() const { return *device_; }
  const Job& job() const { return job_; }
  const fem::Solver& solver() const { return solver_; }

  /// Sets the displacement of each of a load's held entries.
  void prescribe(Index load, const Eigen::VectorXd& held);

  /// Compares a load with other points from now on. A reduced problem must then start afresh.
  void observe(Index load, std::shared_ptr<const Observation> observation) {
    readouts_[load].reset();
    problem_.experiments[load].observation = std::move(observation);
  }

  /// A field at a load's boundaries and at what it measures.
  fem::ReducedModel::Reading read(Index load, const fem::DoubleVector& u);
  const fem::Readout& readout(Index load);

  /// Chooses what the following solves are for. Choosing the same again costs nothing.
  void prepare(Index load, const std::vector<Material>& materials);

  /// As the case asks for it.
  fem::Accuracy accuracy() const;
  fem::DoubleVector zero_vector() const { return solver_.zero_vector(); }

  /// Improves the guess `u`. Unless a reduction may end it, it goes on until the forces are right.
  /// The solution has no displacements.
  LoadSolution solve(fem::DoubleVector& u, const fem::Accuracy& accuracy);
  /// Only the displacements of that. Returns false, and counts no solve, where the guess will do.
  bool improve(fem::DoubleVector& u, const fem::Accuracy& accuracy);
  /// Brings a solution's displacements to the host, if they are still on the device.
  void fetch(Index load, LoadSolution& solution) const;
  /// How many derivatives may be asked for together: one for each rank that holds the whole model,
  /// or as many as share a pass.
  Index at_a_time() const { return std::max(job_.spread.size(), sides_abreast()); }
  /// As Solver::solve_derivatives. The held components of `u` are set first.
  std::vector<fem::Convergence> solve_derivatives(fem::DoubleVector& u,
                                                  const std::vector<fem::Elasticity>& rates,
                                                  std::span<fem::DoubleVector> derivatives,
                                                  const fem::Accuracy& accuracy);
  /// Divides so many right sides for `solve_for`.
  std::vector<Pass> passes(Index count) const;
  /// The fields under the right sides of one pass. Clears `converged` on a failure.
  std::vector<fem::DoubleVector> solve_for(std::span<const RightSide> sides, Roughness roughness,
                                           bool& converged);
  /// The relative error of a guess, for the price of one iteration.
  double estimate_error(fem::DoubleVector& u);

  /// Adds the relative residual, the working strain and the specimen's measures to a load's
  /// solution, which is solved first if it is empty.
  LoadSolution post_process(Index load, const std::vector<Material>& materials,
                            LoadSolution solution = {});

  /// A load's time history, to its end or to the first step that fails.
  LoadSolution integrate_in_time(Index load, const std::vector<Material>& materials,
                                 const StepObserver& observe);

  Index solves() const { return solves_; }
  Index iterations() const { return iterations_; }
  /// Adds to those two, also for solves that were done elsewhere.
  void count(Index solves, Index iterations);

 private:
  const Experiment& experiment() const { return problem_.experiments[load_]; }
  /// Makes the next `prepare` count.
  void forget() { materials_.clear(); }
  LoadSolution solve_once(fem::DoubleVector& u, const fem::Accuracy& accuracy);
  Checksum key(const fem::Accuracy& accuracy) const;
  LoadSolution examine(const fem::DoubleVector& u, const fem::Convergence& convergence);
  bool stores_solves() const;
  Index sides_abreast() const { return job_.spread.alone() ? solver_.sides_abreast() : 1; }
  /// Solves for the vectors, or recalls them. Among ranks, each takes one.
  std::vector<fem::Convergence> step(
      Checksum inputs, std::span<fem::DoubleVector> vectors,
      const std::function<std::vector<fem::Convergence>(Pass)>& solve);

  kernels::Device* device_;
  Problem problem_;
  Job job_;
  fem::Solver solver_;
  std::vector<std::optional<fem::Readout>> readouts_;  ///< for each load, once it is needed
  Index load_ = 0;
  std::vector<Material> materials_;
  Index solves_ = 0;
  Index iterations_ = 0;
};

}  // namespace voxfit
