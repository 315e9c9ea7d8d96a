// A sparse Cholesky factor in double precision, on a device.
#pragma once

#include "fem/solvers/direct/block_matrix.hpp"
#include "fem/solvers/direct/skyline.hpp"
#include "kernels/runtime/device.hpp"

namespace voxfit::fem {

class Cholesky {
 public:
  /// Only plans: the memory is taken by the first `factor`. A `panel_width` of 0 takes the best.
  Cholesky(kernels::Device& device, Supernodes supernodes, Index panel_width = 0);

  /// The memory that it takes on the device, once it is factored.
  std::size_t bytes() const;

  /// Factors the rows and columns that the supernodes have. Those must be positive definite, or
  /// else solutions are NaN.
  void factor(const BlockMatrix& matrix);

  /// Three rows for each node of the matrix, and a column for each right side. Nodes that were left
  /// out get zero.
  Eigen::MatrixXd solve(const Eigen::Ref<const Eigen::MatrixXd>& forces);

 private:
  std::vector<kernels::PlacedBlock> place(const BlockMatrix& matrix) const;
  template <kernels::PanelStep Step>
  void launch(kernels::PanelTasks tasks, Index first, Index count);
  kernels::PanelTasks tasks();
  void substitute(kernels::Buffer<double>& x, Index columns);

  kernels::Device* device_;
  Skyline skyline_;
  kernels::Buffer<kernels::Strip> strips_;
  kernels::Buffer<kernels::Panel> panels_;
  kernels::Buffer<Id> rows_;
  kernels::Buffer<kernels::Source> sources_;
  kernels::Buffer<double> values_;
  kernels::Buffer<double> sums_;
};

}  // namespace voxfit::fem
