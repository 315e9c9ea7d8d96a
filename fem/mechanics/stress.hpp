// Strain and stress in the elements.
#pragma once

#include "fem/mechanics/elasticity.hpp"
#include "fem/mesh/mesh.hpp"

namespace voxfit::fem {

/// At an element's centre. Tensors are in the order xx, yy, zz, xy, yz, xz, and a shear strain is
/// half the engineering one.
struct ElementState {
  std::array<double, 6> strain;
  std::array<double, 6> stress;
  double von_mises;
  double energy_density;
};

ElementState element_state(const Mesh& mesh, const Field& u, const Hooke& material, Index element);

}  // namespace voxfit::fem
