// How to solve, how exactly, and how exact a solve was.
#pragma once

#include <chrono>

#include "fem/mesh.hpp"

namespace voxfit::fem {

enum class Method { multigrid, relaxation };

struct SolverOptions {
  Method method = Method::multigrid;
  bool stencil_cache = true;  ///< for relaxation
};

using Clock = std::chrono::steady_clock;

struct Accuracy {
  /// The estimated error of the displacements, relative, in the 2-norm.
  double tolerance = 1e-5;
  /// The solve may also end when its first error has shrunk by this factor.
  double reduction = 0;
  Index max_iterations = 1000;
  /// After it, a solve gets one iteration.
  Clock::time_point deadline = Clock::time_point::max();

  bool exhausted(Index iterations) const {
    return iterations >= max_iterations || (iterations > 0 && Clock::now() > deadline);
  }
};

struct Convergence {
  bool converged = false;
  Index iterations = 0;
  double error = 0;           ///< estimated, relative
  double first_residual = 0;  ///< 2-norms in newtons
  double residual = 0;
};

}  // namespace voxfit::fem
