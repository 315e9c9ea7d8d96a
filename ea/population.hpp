// Fast evolutionary programming: Yao, Liu and Lin (1999), kept on the device as by Fok, Wong and
// Wong.
#pragma once

#include "ea/objective.hpp"

namespace voxfit::kernels {
struct Individuals;
}

namespace voxfit::ea {

struct Options {
  Index size = 100;
  std::uint64_t seed = 0;
  double first_step = 0.1;
  /// Without a floor the steps collapse long before the genes converge.
  double least_step = 1e-5;
};

struct Individual {
  std::vector<double> genes;
  std::vector<double> steps;
  double fitness = 0;

  bool operator==(const Individual&) const = default;
};

class Population {
 public:
  /// Starts scattered.
  Population(kernels::Device& device, Index gene_count, const Options& options);

  /// Replaces everyone by a new uniform draw.
  void scatter();

  /// Evaluates everyone, since the objective may have changed, and breeds. Returns the best
  /// fitness of each generation.
  std::vector<double> evolve(const Objective& objective, Index generations);

  std::vector<Individual> download() const;
  Individual best() const;
  Index evaluations() const { return evaluations_; }

 private:
  struct Storage {
    kernels::Buffer<double> genes;
    kernels::Buffer<double> steps;
    kernels::Buffer<double> fitness;
  };

  kernels::Individuals view(Storage& storage) const;
  void evaluate(const Objective& objective, Index first);

  kernels::Device* device_;
  Index gene_count_;
  Options options_;
  Storage current_;
  Storage next_;
  kernels::Id generation_ = 0;
  Index evaluations_ = 0;
};

}  // namespace voxfit::ea
