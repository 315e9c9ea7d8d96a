// How to solve, how exactly, and how exact a solve was.
#pragma once

#include "fem/ranks/clock.hpp"
#include "fem/ranks/communicator.hpp"

namespace voxfit::fem {

enum class Method { multigrid, relaxation, direct, substructure };

struct SolverOptions {
  Method method = Method::multigrid;
  bool stencil_cache = true;  ///< for relaxation
  Index subdomains = 0;       ///< of all ranks; 0 for as many as suit the model

  /// Whether the method takes a rank's share of a mesh.
  bool splits() const { return method == Method::multigrid || method == Method::substructure; }
  bool factors() const { return method == Method::direct || method == Method::substructure; }
};

struct Deadline {
  Clock::time_point time = Clock::time_point::max();
  /// Whose ranks all ask at the same points, and must get the same answer.
  Communicator comm = {};
  TimeSource now = real_time;

  bool passed() const { return time != Clock::time_point::max() && comm.any(now() > time); }
};

struct Accuracy {
  /// The estimated error of the displacements, relative, in the 2-norm.
  double tolerance = 1e-5;
  /// The solve may also end when its first error has shrunk by this factor.
  double reduction = 0;
  Index max_iterations = 1000;
  /// After it, a solve gets one iteration.
  Deadline deadline = {};
  /// Ends as soon as `tolerance` or `reduction` is expected to hold, and spares the cycle that
  /// would confirm it. The state's error and residual are then not those of the last step.
  bool unconfirmed = false;
  /// With that, a step is expected to leave at least this share of the error. With 1, `tolerance`
  /// is seen to hold, if only in single precision.
  double least_rate = 0.3;
  /// The error is at least this times that in energy, relative to what the steps have gained. A
  /// slender part has nearly the right displacements long before it has the right strains.
  double energy_weight = 0;

  bool exhausted(Index iterations) const {
    return iterations >= max_iterations || (iterations > 0 && deadline.passed());
  }
};

struct Convergence {
  bool converged = false;
  Index iterations = 0;       ///< of multigrid, its cycles after the first
  double error = 0;           ///< estimated, relative
  double first_residual = 0;  ///< 2-norms in newtons
  double residual = 0;
};

}  // namespace voxfit::fem
