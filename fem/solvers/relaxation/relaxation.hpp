// The method of Schlinkmann et al. (2020): Gauss-Seidel from a start on coarser and coarser voxels.
#pragma once

#include "fem/mechanics/loading.hpp"
#include "fem/solvers/relaxation/stencil_grid.hpp"

namespace voxfit::fem {

class Relaxation {
 public:
  /// The passes over the box in one iteration. Each pass is three sweeps.
  static constexpr Index passes = 10;

  /// At most `cache_size` stencils are stored on each level.
  Relaxation(Device& device, const Mesh& mesh, Index cache_size);

  /// Keeps a reference to the loading.
  void prepare(const Loading& loading, const Elasticity& materials);

  /// Adds the solution of the coarser levels, each started from the one before.
  void add_coarse_start(DoubleVector& u);

  /// Adds what one iteration makes of the residual, whose norm is given. Returns that step's norm.
  double improve(const DoubleVector& residual, double residual_norm, DoubleVector& u);

 private:
  using Nodes = std::vector<kernels::Node<float>>;
  /// The load on a level, dense. Forces are divided by the unit of stiffness.
  struct BoxLoad {
    std::vector<std::uint8_t> held;
    Nodes prescribed;
    Nodes forces;
  };

  BoxLoad finest_load() const;
  Nodes solve_coarser(const VoxelBox& box, const BoxLoad& load, Index work) const;
  void add_step(double scale, DoubleVector& u) const;

  Device* device_;
  Index cache_size_;
  VoxelBox box_;
  std::vector<Id> places_;
  Buffer<Id> device_places_;
  const Loading* loading_ = nullptr;
  Elasticity materials_;
  double stiffness_unit_ = 1;
  std::optional<StencilGrid> grid_;
  SingleVector forces_;
  SingleVector step_;
  Buffer<double> sum_;
};

}  // namespace voxfit::fem
