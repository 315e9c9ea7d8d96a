// The material law, which is Hooke's: stress = C strain. For an isotropic solid that is
//   stress = lambda trace(strain) I + 2 mu strain.
#pragma once

#include <Eigen/Core>
#include <memory>
#include <vector>

#include "kernels/elasticity/tensor.hpp"

namespace voxfit::fem {

using kernels::Index;
/// A stiffness, in the order of kernels/elasticity/tensor.hpp.
using Voigt = Eigen::Matrix<double, 6, 6>;
using TensorEntries = kernels::TensorEntries<double>;

Voigt as_matrix(const TensorEntries& entries);
/// Of the symmetric part.
TensorEntries as_entries(const Voigt& matrix);
/// A stiffness that is given along the rows of `axes`, in the frame that those are given in.
TensorEntries turned(const TensorEntries& entries, const Eigen::Matrix3d& axes);
/// In Mandel's form a rotation is orthogonal, so norms and eigenvalues do not depend on the frame.
Voigt mandel_form(const Voigt& stiffness);

struct Hooke {
  /// Where there is a tensor, these are of the isotropic material that is nearest in the logarithm.
  /// That stands for it in coarse levels and in estimates.
  double lambda;
  double mu;
  std::shared_ptr<const TensorEntries> tensor = {};  ///< along the mesh's axes; null if isotropic

  /// Young's modulus, by lambda and mu.
  double modulus() const { return mu * (3 * lambda + 2 * mu) / (lambda + mu); }
  TensorEntries entries() const;
};

/// Its lambda and mu mean nothing unless the tensor is positive definite.
Hooke anisotropic(const TensorEntries& tensor);

/// The law of each of a mesh's materials.
using Elasticity = std::vector<Hooke>;

bool is_isotropic(const Elasticity& materials);
/// All that tells the laws apart, as plain numbers.
std::vector<double> numbers_of(const Elasticity& materials);

/// What an operator K + s M is made of: the stiffness, and in a time step a multiple of the mass.
struct Coefficients {
  Elasticity materials;
  /// s times each material's density. Empty in statics.
  std::vector<double> inertia = {};

  double inertia_of(Index material) const { return inertia.empty() ? 0 : inertia[material]; }
};

/// One positive number for how stiff a material is, in MPa. The shear modulus stays finite as a
/// material becomes incompressible.
inline double scale_of(const Hooke& material) { return material.mu; }
double smallest_scale(const Elasticity& materials);
double largest_scale(const Elasticity& materials);
inline double contrast_of(const Elasticity& materials) {
  return largest_scale(materials) / smallest_scale(materials);
}

/// Materials that are `factor` times as stiff.
Elasticity multiplied(Elasticity materials, double factor);

/// The least and the most by which any strain's energy is multiplied from `before` to `after`.
std::array<double, 2> energy_ratios(const Elasticity& before, const Elasticity& after);

}  // namespace voxfit::fem
