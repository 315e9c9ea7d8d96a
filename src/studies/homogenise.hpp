// The apparent stiffness of the image's box, void included.
#pragma once

#include "src/homogenisation/apparent_tensor.hpp"
#include "src/studies/record.hpp"

namespace voxfit {

/// Its tensors are in physical space. Its solution has no loads.
struct HomogeniseResult : Record, Solution {
  Conditions conditions = {};
  fem::Voigt stiffness;
  kernels::Orthotropic constants = {};  ///< along x, y and z
  NearestOrthotropy orthotropy;
  MixtureBounds bounds;
  double solid_fraction = 0;
};

/// Under the conditions of the analysis's case. Throws InputError.
HomogeniseResult homogenise(const Analysis& analysis, const std::vector<Material>& materials,
                            kernels::Device& device, const Job& job = {});

}  // namespace voxfit
