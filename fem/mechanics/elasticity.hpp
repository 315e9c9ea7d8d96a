// The material law, which is Hooke's for an isotropic solid:
//   stress = lambda trace(strain) I + 2 mu strain.
//
// The stiffness is linear in the law's constants, K = sum of c_t K_t over the terms t. Code that is
// not tied to isotropy passes an `Elasticity` on unopened, and asks the functions here about it.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "kernels/runtime/portable.hpp"

namespace voxfit::fem {

using kernels::Index;

struct Lame {
  double lambda;
  double mu;

  /// Young's modulus.
  double modulus() const { return mu * (3 * lambda + 2 * mu) / (lambda + mu); }
};

/// The elastic constants of each of a mesh's materials.
using Elasticity = std::vector<Lame>;

/// What an operator K + s M is made of: the stiffness, and in a time step a multiple of the mass.
struct Coefficients {
  Elasticity materials;
  /// s times each material's density. Empty in statics.
  std::vector<double> inertia = {};

  double inertia_of(Index material) const { return inertia.empty() ? 0 : inertia[material]; }
};

inline constexpr Index terms_per_material = 2;

/// For each term, the material whose stiffness is that term alone.
inline constexpr std::array<Lame, terms_per_material> unit_materials{{{1, 0}, {0, 1}}};

/// The constants c_t of one material.
inline std::array<double, terms_per_material> constants_of(const Lame& material) {
  return {material.lambda, material.mu};
}

/// The constants c_t of all materials, one material after the other.
Eigen::VectorXd term_constants(const Elasticity& materials);
Elasticity with_term_constants(const Eigen::VectorXd& constants);

/// One positive number for how stiff a material is, in MPa. The shear modulus stays finite as a
/// material becomes incompressible.
inline double scale_of(const Lame& material) { return material.mu; }
double smallest_scale(const Elasticity& materials);
double largest_scale(const Elasticity& materials);

/// Materials that are `factor` times as stiff.
Elasticity multiplied(Elasticity materials, double factor);

/// The least and the most by which any strain's energy is multiplied from `before` to `after`.
std::array<double, 2> energy_ratios(const Elasticity& before, const Elasticity& after);

}  // namespace voxfit::fem
