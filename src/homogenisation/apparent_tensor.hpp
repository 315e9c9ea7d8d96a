// What a stiffness tensor says to an engineer: constants, axes and bounds.
#pragma once

#include "src/specimen/specimen.hpp"

namespace voxfit {

/// From the compliance. Where a stress meets no resistance, its modulus is 0 and its Poisson ratios
/// are NaN.
kernels::Orthotropic engineering_constants(const fem::Voigt& stiffness);

struct NearestOrthotropy {
  Eigen::Matrix3d axes;  ///< as rows, right-handed, and each nearest to x, y or z in turn
  kernels::Orthotropic constants;
  double deviation;  ///< the norm of what it leaves out, over that of the whole tensor
};

NearestOrthotropy nearest_orthotropy(const fem::Voigt& stiffness);

/// For a uniform strain and a uniform stress in all phases, in the mesh's frame. With any void, the
/// second is 0.
struct MixtureBounds {
  fem::Voigt voigt, reuss;
};

MixtureBounds mixture_bounds(const fem::Mesh& mesh, const fem::Elasticity& materials);

}  // namespace voxfit
