// M a + C v + K u = amplitude(t) f from rest, by Newmark's average acceleration (1959).
//
// The mass is lumped at the nodes, and C is Rayleigh's: a multiple of M plus one of K. The method
// is the trapezoidal rule, and is written as that, with no accelerations. With d = u1 - u0 and h
// the step,
//   (K + 2 C / h + 4 M / h^2) d = f0 + f1 - 2 K u0 + 4 M v0 / h,    v1 = 2 d / h - v0.
#pragma once

#include "fem/solvers/solver.hpp"

namespace voxfit::fem {

struct Dynamics {
  std::vector<double> densities;  ///< for each material, in t/mm^3
  double step;                    ///< in s
  double mass_damping = 0;        ///< in 1/s
  double stiffness_damping = 0;   ///< in s
};

/// In N mm.
struct Energies {
  double kinetic;
  double strain;
  double work;  ///< the applied forces times the displacements, both as they are now
};

class Newmark {
 public:
  /// Prepares the solver, once for all steps. Keeps references to the first four. The `amplitude`
  /// at the start scales the loading's forces and displacements.
  Newmark(Device& device, Solver& solver, const Mesh& mesh, const Loading& loading,
          Elasticity materials, const Dynamics& dynamics, double amplitude);

  /// One step, to where the loading has this amplitude. The tolerance is relative to the step's own
  /// displacements, and `first_residual` is at least its forces.
  Convergence advance(double amplitude, const Accuracy& accuracy);

  Field displacements() const { return u_.download(); }
  /// The forces that the boundaries put on the stiffness and on its damping. Held nodes' own
  /// inertia is left out.
  std::vector<Point> reactions();
  Energies energies();

 private:
  void add(double scale, const DoubleVector& from, DoubleVector& to);
  void add_momentum(double scale, DoubleVector& to);
  void find_elastic_forces();

  Device* device_;
  Solver* solver_;
  const Stiffness* stiffness_;  ///< the solver's
  const Mesh* mesh_;
  const Loading* loading_;
  Elasticity materials_;
  Dynamics dynamics_;
  double amplitude_;
  DoubleVector mass_;
  DoubleVector forces_;      ///< at an amplitude of 1
  DoubleVector prescribed_;  ///< at an amplitude of 1
  DoubleVector u_;
  DoubleVector velocity_;
  DoubleVector elastic_;  ///< -K u
  DoubleVector move_;     ///< d of the last step
  DoubleVector scratch_;
};

}  // namespace voxfit::fem
