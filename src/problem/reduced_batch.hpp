// A reduced problem as it is now, on a device, for whole populations.
#pragma once

#include "ea/objective.hpp"
#include "kernels/elasticity/reduced_modes.hpp"
#include "src/job/job.hpp"
#include "src/problem/reduced_problem.hpp"

namespace voxfit {

class ReducedBatch {
 public:
  /// Scratch memory that it may always take, in bytes.
  static constexpr std::size_t least_memory = std::size_t{2} << 20;

  /// Any device will do, not only the one that holds the basis.
  ReducedBatch(const ReducedProblem& reduced, kernels::Device& device, const Job& job = {});

  /// The most individuals that are evaluated at a time.
  Index capacity() const { return capacity_; }

  /// The deviance; with several objectives, that of each load.
  void evaluate(const ea::Batch& batch);
  /// `genes` has a column for each individual.
  Responses responses(const Eigen::MatrixXd& genes);

 private:
  struct Part {
    kernels::NoiseModel noise;
    kernels::Buffer<double> stiffness, forces, rows, measured, reactions, coupling, priors;
    Index reaction_count;
    /// Without the addresses of its scratch.
    kernels::FitModes kernel = {};
  };

  /// What one of the model's terms adds to one of those that DecodeMaterials gives constants for.
  struct TermShare {
    Index term;
    double weight;
  };

  static std::vector<TermShare> term_shares(const Problem& problem);
  /// Appends a value for each of the kernels' terms, from value_of(t) for each of the model's.
  template <class ValueOf>
  void append_by_term(const ValueOf& value_of, std::vector<double>& values) const;
  Part upload(const ReducedProblem& reduced, Index load) const;
  /// Calls back after each load's solves, with where the slice starts and how long it is.
  template <class Use>
  void solve_slices(const ea::Batch& batch, const Use& use);

  kernels::Device* device_;
  kernels::Buffer<kernels::MaterialMap> maps_;
  kernels::Buffer<Phase> phases_;
  kernels::Buffer<double> log_densities_;
  std::vector<TermShare> shares_;
  Index terms_;  ///< of the kernels
  std::vector<Part> parts_;
  Index fields_ = 0;
  Index work_fields_ = 0;
  Index capacity_ = 0;
  kernels::Buffer<double> constants_, scratch_, work_, squares_;
};

}  // namespace voxfit
