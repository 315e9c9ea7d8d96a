// The orthotropic law, by its engineering constants. Under a stress along direction i alone,
//
//   strain_i = stress_i / E_i,    strain_j = -nu_ij strain_i,    and    nu_ji = nu_ij E_j / E_i.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/elasticity/tensor.hpp"

namespace voxfit::kernels {

struct Orthotropic {
  Triple<double> young;
  /// For the pairs of directions 23, 13 and 12, so that each stands at the direction it lacks.
  Triple<double> poisson, shear;

  VOXFIT_INLINE double nu(Index i, Index j) const {
    return poisson[3 - i - j] * (i < j ? 1 : young[i] / young[j]);
  }

  /// 1 - nu_ij nu_ji, for the pair without direction k.
  VOXFIT_INLINE double cofactor(Index k) const {
    return 1 - nu((k + 1) % 3, (k + 2) % 3) * nu((k + 2) % 3, (k + 1) % 3);
  }

  VOXFIT_INLINE double determinant() const {
    return cofactor(0) + cofactor(1) + cofactor(2) - 2 - 2 * nu(1, 0) * nu(2, 1) * nu(0, 2);
  }

  /// 1 without any Poisson effect, and above 0 just where every strain costs energy.
  VOXFIT_INLINE double definiteness() const {
    return std::fmin(std::fmin(cofactor(0), cofactor(1)), std::fmin(cofactor(2), determinant()));
  }

  VOXFIT_INLINE TensorEntries<double> stiffness() const {
    const double scale = 1 / determinant();
    TensorEntries<double> entries{};
    for (Index i = 0; i < 3; ++i) {
      const Index j = (i + 1) % 3;
      const Index k = (i + 2) % 3;
      entries[tensor_entry(i, i)] = scale * young[i] * cofactor(i);
      entries[tensor_entry(i, j)] = scale * young[i] * (nu(j, i) + nu(j, k) * nu(k, i));
      entries[tensor_entry(3 + i, 3 + i)] = shear[i];
    }
    return entries;
  }
};

/// Three directions as rows, after turns in degrees about the first, then about the second where it
/// now lies, and then about the third.
VOXFIT_INLINE Matrix3 turned_axes(const Triple<double>& degrees) {
  Matrix3 axes{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  for (Index k = 0; k < 3; ++k) {
    const double cosine = std::cos(degrees[k] * (std::numbers::pi / 180));
    const double sine = std::sin(degrees[k] * (std::numbers::pi / 180));
    for (Index c = 0; c < 3; ++c) {
      const double first = axes[(k + 1) % 3][c];
      const double second = axes[(k + 2) % 3][c];
      axes[(k + 1) % 3][c] = cosine * first + sine * second;
      axes[(k + 2) % 3][c] = cosine * second - sine * first;
    }
  }
  return axes;
}

}  // namespace voxfit::kernels
