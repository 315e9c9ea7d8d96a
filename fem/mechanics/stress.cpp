#include "fem/mechanics/stress.hpp"

#include <cmath>

#include "kernels/launch/launch.hpp"

namespace voxfit::fem {
namespace {

std::vector<double> sums_of(const Stiffness& stiffness, const kernels::CentreStresses& kernel) {
  Buffer<double> on_device(stiffness.device(), kernels::CentreStresses::sums);
  reduce(stiffness.device(), stiffness.all_voxels().elements.size(), kernel, on_device.data());
  std::vector<double> sums = on_device.download();
  stiffness.comm().sum(sums);
  return sums;
}

}  // namespace

ElementState element_state(const Mesh& mesh, const Field& u, const Hooke& material, Index element) {
  kernels::Corners<double> modes;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) {
    const auto& node = u[mesh.corner(element, k)];
    modes[k] = {node[0], node[1], node[2]};
  }
  kernels::walsh_hadamard<false>(modes);
  const auto strain = kernels::strain_term(modes, 0, kernels::VoxelShape<double>::of(mesh.spacing));
  const std::array<double, 6> stress =
      material.tensor ? kernels::stress_of(*material.tensor, strain)
                      : kernels::stress_of(material.lambda, material.mu, strain);

  ElementState state{};
  double distortion = 0;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    const Index d = (c + 1) % 3;
    const Index shear = kernels::voigt(c, d);
    state.strain[c] = strain[c];
    state.stress[c] = stress[c];
    state.strain[3 + c] = strain[shear] / 2;
    state.stress[3 + c] = stress[shear];
    state.energy_density += (stress[c] * strain[c] + stress[shear] * strain[shear]) / 2;
    distortion +=
        (stress[c] - stress[d]) * (stress[c] - stress[d]) / 2 + 3 * stress[shear] * stress[shear];
  }
  state.von_mises = std::sqrt(distortion);
  return state;
}

ElementLoads element_loads(const Stiffness& stiffness, const DoubleVector& u, Index along,
                           Index across) {
  const Mesh& mesh = stiffness.mesh();
  Buffer<float> stresses(stiffness.device(), mesh.element_count());
  Buffer<float> intensities(stiffness.device(), mesh.element_count());
  const std::vector<double> sums =
      sums_of(stiffness, {stiffness.true_voxels(), u.data(), stiffness.all_voxels().elements.data(),
                          kernels::voigt(along, across), stresses.data(), intensities.data()});
  ElementLoads loads{.stresses = std::exchange(stresses, {}).download(), .intensities = {}};
  loads.intensities = intensities.download();
  loads.energy = sums[0] * 8 * mesh.corner_volume();
  return loads;
}

double working_strain(const Stiffness& stiffness, const DoubleVector& u) {
  const std::vector<double> sums = sums_of(stiffness, {stiffness.true_voxels(), u.data()});
  return sums[0] > 0 ? sums[1] / sums[0] : 0;
}

}  // namespace voxfit::fem
