// The elastic constants that a stiffness is made of.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "kernels/runtime/portable.hpp"

namespace voxfit::fem {

using kernels::Index;

struct Lame {
  double lambda;
  double mu;

  double modulus() const { return mu * (3 * lambda + 2 * mu) / (lambda + mu); }
};

/// The elastic constants of each of a mesh's materials.
using Elasticity = std::vector<Lame>;

/// Of each material in an operator: the stiffness, and in a time step a multiple of the mass.
struct Coefficients {
  Elasticity lame;
  /// What a volume of 1 adds to the diagonal, spread over its corners. Empty in statics.
  std::vector<double> inertia = {};

  double inertia_of(Index material) const { return inertia.empty() ? 0 : inertia[material]; }
};

inline constexpr Index terms_per_material = 2;

/// The stiffness is the sum of its terms times their constants. Term 2m is the A of material m,
/// which goes with lambda, and term 2m + 1 is its B, which goes with mu.
Eigen::VectorXd term_constants(const Elasticity& materials);

}  // namespace voxfit::fem
