// Strain and stress in the elements.
#pragma once

#include "fem/mechanics/stiffness.hpp"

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

/// At the centres of this rank's elements.
struct ElementLoads {
  std::vector<float> stresses;     ///< one component
  std::vector<float> intensities;  ///< the root of twice the energy density
  double energy = 0;               ///< of all ranks' elements
};

/// With the stress along one axis on a plane across another.
ElementLoads element_loads(const Stiffness& stiffness, const DoubleVector& u, Index along,
                           Index across);

/// The strain at which a load does its work: the mean of the strain tensor's norm, weighted by the
/// energy. A few overstrained struts hardly count in it, and a soft layer that takes up the travel
/// counts fully.
double working_strain(const Stiffness& stiffness, const DoubleVector& u);

}  // namespace voxfit::fem
