// Evolutionary programming (Yao, Liu and Lin, 1999), a genetic algorithm and NSGA-II, kept on the
// device as by Fok, Wong and Wong.
#pragma once

#include "ea/objective.hpp"
#include "ea/options.hpp"
#include "ea/survival.hpp"

namespace voxfit::ea {

struct Individual {
  std::vector<double> genes;
  std::vector<double> steps;
  double fitness = 0;  ///< the sum of the objectives
  std::vector<double> objectives = {};

  bool operator==(const Individual&) const = default;
};

/// Asked after each generation, with their number so far, whether to go on.
using Watcher = std::function<bool(Index generations)>;

class Population {
 public:
  /// Starts as a uniform draw.
  Population(kernels::Device& device, Index gene_count, const Options& options);

  static std::size_t bytes_needed(Index gene_count, const Options& options);

  /// Replaces everyone by a new uniform draw.
  void scatter();
  /// Gives one parent these genes.
  void adopt(Index parent, std::span<const double> genes);

  /// Evaluates the parents. A watcher that changes the objective must call this.
  void evaluate(const Objective& objective) { evaluate(objective, 0); }

  /// Evaluates everyone, since the objective may have changed, and breeds until it has converged or
  /// for `generations`. Returns the best fitness of each generation.
  std::vector<double> evolve(const Objective& objective, Index generations,
                             const Watcher& watcher = {});
  bool converged() const { return converged_; }

  std::vector<Individual> download() const;
  Individual best() const;
  Index evaluations() const { return evaluations_; }

  /// All that a population with the same options needs to go on in this one's place.
  std::vector<double> save() const;
  void restore(std::span<const double> saved);

 private:
  /// Rows of the genes, then of their steps, then of the objectives.
  using Storage = kernels::Buffer<double>;

  Index rows() const { return 2 * gene_count_ + options_.objectives; }
  std::vector<double> parents_row(Index row) const;
  std::vector<double> total_fitness() const;
  void append(Individual& individual, Index row, double value) const;
  kernels::Individuals view(Storage& storage) const;
  void evaluate(const Objective& objective, Index first);
  void breed(const Objective& objective, double* best);
  std::vector<double> landmarks(bool typical) const;

  kernels::Device* device_;
  Index gene_count_;
  Options options_;
  Storage current_;
  Storage next_;
  std::unique_ptr<Survival> survival_;
  kernels::Id generation_ = 0;
  Index evaluations_ = 0;
  bool converged_ = false;
};

/// The individuals that no other dominates, each once, in the order of their objectives.
std::vector<Individual> pareto_front(std::vector<Individual> individuals);

}  // namespace voxfit::ea
