// Conjugate gradients in single precision, with the solution and its residual in double.
#pragma once

#include <functional>

#include "fem/convergence.hpp"
#include "fem/multigrid.hpp"
#include "kernels/vectors.hpp"

namespace voxfit::fem {

struct Residual {
  const ExactVector* vector;  ///< zero at held components
  double norm;
  /// Its sum over the applied forces' sum of magnitudes. The reactions are out of balance by that.
  double imbalance = 0;
};

/// What an iterative method needs to know of its equations.
struct Equations {
  /// Recomputed in double precision. It lasts until the next call.
  std::function<Residual(const ExactVector& u)> residual;
  std::function<double(const ExactVector&)> norm;
  std::function<void(const Convergence&)> report;
};

class ConjugateGradients {
 public:
  ConjugateGradients(Device& device, Index node_count);

  Convergence solve(const Equations& equations, Multigrid& multigrid, ExactVector& u,
                    const Accuracy& accuracy);

 private:
  kernels::CgSums measure(const Vector& z);
  void advance(const Hierarchy& hierarchy, const Vector& z, double beta, double unit,
               ExactVector& u);

  Device* device_;
  Vector residual_;
  Vector direction_;
  Vector product_;
  Buffer<kernels::CgSums> sums_;
  /// Of the preconditioned stiffness, as earlier solves found it.
  std::optional<double> lowest_eigenvalue_;
};

}  // namespace voxfit::fem
