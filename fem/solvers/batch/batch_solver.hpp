// Solves one load for many sets of materials at once, with the candidates in the vector lanes or
// the GPU's threads. Each has its own scalars and stops on its own, so its result does not depend
// on the other candidates, to the bit.
#pragma once

#include "fem/mechanics/loading.hpp"
#include "fem/solvers/batch/batch_multigrid.hpp"
#include "fem/solvers/iteration/convergence.hpp"

namespace voxfit::fem {

class BatchSolver {
 public:
  /// For up to `capacity` candidates, a multiple of the block size. Keeps a reference to the mesh.
  BatchSolver(kernels::Device& device, const Mesh& mesh, Index capacity);

  /// An estimate of the memory that it takes on the device.
  static std::size_t bytes_needed(const Mesh& mesh, Index capacity);

  /// Every candidate begins at `start`, which may be empty. `tick` is called in each iteration.
  std::vector<Convergence> solve(
      const Loading& loading, const std::vector<Elasticity>& candidates, Field start,
      const Accuracy& accuracy, const std::function<void()>& tick = [] {});

  /// A candidate's displacements from the last solve. It may contain any amount of the free
  /// motions.
  Field solution(Index candidate);

 private:
  void begin(const Loading& loading, const std::vector<Elasticity>& candidates, Field start);
  std::vector<double> measure(const float* z);
  void advance(const float* z);

  kernels::Device* device_;
  const Mesh* mesh_;
  Index width_ = 0;
  BatchMultigrid multigrid_;
  kernels::Buffer<double> x_, r_, p_, q_;
  kernels::Buffer<double> chunk_sums_;
  kernels::Buffer<double> scalars_;
  kernels::NodeBuffer<double> field_;
};

}  // namespace voxfit::fem
