#include "fem/mechanics/stress.hpp"

#include <cmath>

namespace voxfit::fem {

ElementState element_state(const Mesh& mesh, const Field& u, const Lame& material, Index element) {
  kernels::Corners<double> modes;
  VOXFIT_UNROLL
  for (Index k = 0; k < 8; ++k) {
    const auto& node = u[mesh.corner(element, k)];
    modes[k] = {node[0], node[1], node[2]};
  }
  kernels::walsh_hadamard<false>(modes);
  const auto gradient =
      kernels::gradient_term(modes, 0, kernels::VoxelShape<double>::of(mesh.spacing));
  const double dilation = kernels::trace(gradient);

  ElementState state{};
  double distortion = 0;
  VOXFIT_UNROLL
  for (Index c = 0; c < 3; ++c) {
    const Index d = (c + 1) % 3;
    const double normal = state.strain[c] = gradient[c][c];
    const double shear = state.strain[3 + c] = (gradient[c][d] + gradient[d][c]) / 2;
    state.stress[c] = material.lambda * dilation + 2 * material.mu * normal;
    state.stress[3 + c] = 2 * material.mu * shear;
    state.energy_density += state.stress[c] * normal / 2 + state.stress[3 + c] * shear;
    distortion += (normal - dilation / 3) * (normal - dilation / 3) + 2 * shear * shear;
  }
  state.von_mises = material.mu * std::sqrt(6 * distortion);
  return state;
}

}  // namespace voxfit::fem
