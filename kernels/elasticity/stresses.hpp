// Strain and stress at the centres of the voxels, where they are the mean over each.
#pragma once

#include <cmath>

#include "kernels/elasticity/stiffness.hpp"

namespace voxfit::kernels {

template <class V>
VOXFIT_INLINE std::array<V, 6> stress_of(const V& lambda, const V& mu,
                                         const std::array<V, 6>& strain) {
  const V pressure = lambda * (strain[0] + strain[1] + strain[2]);
  std::array<V, 6> stress;
  VOXFIT_UNROLL
  for (Index i = 0; i < 6; ++i) stress[i] = i < 3 ? pressure + 2 * mu * strain[i] : mu * strain[i];
  return stress;
}

template <class V>
VOXFIT_INLINE std::array<V, 6> stress_of(const TensorEntries<V>& tensor,
                                         const std::array<V, 6>& strain) {
  std::array<V, 6> stress{};
  VOXFIT_UNROLL
  for (Index k = 0; k < 36; ++k)
    stress[k / 6] += tensor[tensor_entry(k / 6, k % 6)] * strain[k % 6];
  return stress;
}

/// Sums the energy density, and that times the norm of the strain.
struct CentreStresses {
  using Real = double;
  static constexpr Index sums = 2;
  Voxels<double> voxels;
  const Node<double>* u;
  // Unless `elements` is null, it also writes two values for the element in each slot.
  const Id* elements = nullptr;
  Index component = 0;
  float* stresses = nullptr;     ///< that component, in Voigt's order
  float* intensities = nullptr;  ///< the root of twice the energy density

  template <class Lanes>
  VOXFIT_INLINE auto operator()(Lanes /*lanes*/, Index slot, Index /*column*/) const {
    using V = typename Lanes::Value;
    Corners<V> modes = voxels.corners<Lanes>(u, slot);
    walsh_hadamard<false>(modes);
    const std::array<V, 6> strain = strain_term(modes, 0, voxels.shape);
    const auto [lambda, mu] = voxels.constants<Lanes>(slot);
    const std::array<V, 6> stress =
        voxels.tensors.entries == nullptr
            ? stress_of(lambda, mu, strain)
            : stress_of(voxels.tensors.load<Lanes>(voxels.material + slot, 1), strain);
    V work{};
    V squares{};
    V wanted{};
    VOXFIT_UNROLL
    for (Index i = 0; i < 6; ++i) {
      work += stress[i] * strain[i];
      squares += (i < 3 ? 1 : 0.5) * strain[i] * strain[i];
      if (i == component) wanted = stress[i];
    }
    if (elements != nullptr) {
      write<Lanes>(slot, wanted, stresses);
      write<Lanes>(slot, root<Lanes>(work > 0 ? work : V{}), intensities);
    }
    return std::array<V, 2>{0.5 * work, 0.5 * work * root<Lanes>(squares)};
  }

  template <class Lanes, class V>
  VOXFIT_INLINE static V root(const V& value) {
    std::array<double, Lanes::width> each;
    Lanes::store(each.data(), value);
    for (double& one : each) one = std::sqrt(one);
    return Lanes::load(each.data());
  }

  template <class Lanes, class V>
  VOXFIT_INLINE void write(Index slot, const V& value, float* to) const {
    std::array<float, Lanes::width> each;
    Lanes::store(each.data(), value);
    for (Index lane = 0; lane < Lanes::width; ++lane) {
      if (elements[slot + lane] != no_id) to[elements[slot + lane]] = each[lane];
    }
  }
};

}  // namespace voxfit::kernels
