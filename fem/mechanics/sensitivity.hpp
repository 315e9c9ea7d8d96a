// What a change of the mesh does to a solution, to first order.
//
// A linear output of the solution u has an adjoint field v. When the stiffness changes by dK, the
// output changes by -v' dK u. The changes here are multiples of single elements' matrices, so that
// is a weighted sum of the elements' mutual energies v' K_e u.
#pragma once

#include "fem/mechanics/stiffness.hpp"

namespace voxfit::fem {

struct MutualEnergies {
  std::vector<float> of_elements;  ///< of this rank
  /// The part of their sum that is only there because trilinear elements cannot curve. Wilson's
  /// incompatible modes would release it. Summed over all ranks.
  double locked = 0;
};

/// A solution u on a device, for its mutual energies with any fields there.
class EnergyProbe {
 public:
  /// Keeps a reference to the mesh.
  EnergyProbe(Device& device, const Mesh& mesh, const Elasticity& materials, const Field& u);

  /// All ranks call it.
  MutualEnergies with(const DoubleVector& v) const;

 private:
  Device* device_;
  const Mesh* mesh_;
  Buffer<NodeRef> edges_;
  Buffer<MaterialId> materials_;
  MaterialTable<double> constants_;
  DoubleVector u_;
};

/// For each element: the share of its stiffness that it gains as its body's surface moves out by
/// 1 mm, or at an interface, as the stiffer side does. `body_of` has a number for each material of
/// the mesh, and the surface does not move at `pinned` nodes. All ranks call it.
std::vector<double> surface_weights(const Mesh& mesh, const Elasticity& materials,
                                    const std::vector<Index>& body_of,
                                    const std::vector<bool>& pinned);

}  // namespace voxfit::fem
