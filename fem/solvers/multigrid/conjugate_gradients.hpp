// Conjugate gradients in single precision, with the solution and its residual in double.
#pragma once

#include <functional>

#include "fem/solvers/iteration/convergence.hpp"
#include "fem/solvers/iteration/spectrum.hpp"
#include "fem/solvers/multigrid/multigrid.hpp"
#include "kernels/algebra/vectors.hpp"

namespace voxfit::fem {

struct Residual {
  const DoubleVector* vector;  ///< zero at held components
  double norm;
  /// By how much the reactions fail to balance, relative to the forces.
  double imbalance = 0;

  bool balances(const Accuracy& accuracy) const {
    // What double precision allows at a high contrast.
    return imbalance <= std::max(accuracy.tolerance, 1e-7);
  }
};

/// What an iterative method needs to know of its equations.
struct Equations {
  /// Recomputed in double precision. It lasts until the next call. The ranks' copies of `u` are
  /// averaged, in case unlike processors have rounded them apart.
  std::function<Residual(DoubleVector& u)> residual;
  std::function<double(const DoubleVector&)> norm;
  std::function<void(const Convergence&)> report;
  KnownSpectrum* spectrum;  ///< which a solve updates
  double hidden_eigenvalue;
};

class ConjugateGradients {
 public:
  ConjugateGradients(Device& device, const Mesh& mesh);

  Convergence solve(const Equations& equations, Multigrid& multigrid, DoubleVector& u,
                    const Accuracy& accuracy);

 private:
  kernels::CgSums measure(const Vector& z);
  void advance(const Hierarchy& hierarchy, const Vector& z, double beta, double unit,
               DoubleVector& u);

  Device* device_;
  Communicator comm_;
  Vector residual_;
  Vector direction_;
  Vector product_;
  Buffer<kernels::CgSums> sums_;
};

}  // namespace voxfit::fem
