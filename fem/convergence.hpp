// How to solve, how exactly, and how exact a solve was.
#pragma once

#include "fem/mesh.hpp"

namespace voxfit::fem {

enum class Method { multigrid, relaxation };

struct SolverOptions {
  Method method = Method::multigrid;
  bool stencil_cache = true;  ///< for relaxation
};

struct Accuracy {
  /// The estimated error of the displacements, relative, in the 2-norm.
  double tolerance = 1e-5;
  /// The solve may also end when its first error has shrunk by this factor.
  double reduction = 0;
  Index max_iterations = 1000;
};

struct Convergence {
  bool converged = false;
  Index iterations = 0;
  double error = 0;           ///< estimated, relative
  double first_residual = 0;  ///< 2-norms in newtons
  double residual = 0;
};

}  // namespace voxfit::fem
