// From genes to elastic constants.
#pragma once

#include <cmath>

#include "kernels/elasticity/isotropic.hpp"

namespace voxfit::kernels {

/// How a gene in [0, 1] sets a constant. Without a gene the constant is `low`.
struct GeneMap {
  Id gene;
  bool logarithmic;
  double low;
  double high;

  /// `genes` holds gene j at genes[j * stride]. Rounding never takes the value out of its range.
  VOXFIT_INLINE double value(const double* genes, Index stride) const {
    if (gene == no_id) return low;
    const double t = genes[gene * stride];
    if (t >= 1) return high;
    return std::fmin(high, logarithmic ? low * std::pow(high / low, t) : low + (high - low) * t);
  }
};

/// A map for each of a material's constants, in their order.
struct MaterialMap {
  std::array<GeneMap, Material::constant_count> constants;

  VOXFIT_INLINE Material value(const double* genes, Index stride) const {
    Material material{};
    for (Index c = 0; c < Material::constant_count; ++c)
      material.values[c] = constants[c].value(genes, stride);
    return material;
  }
};

/// The voxels of one material at one density. It is what a mesh calls a material.
struct Phase {
  Index material;
  double density = 1;
};

/// From genes to each phase's lambda and mu. Padding repeats the last individual.
struct DecodeMaterials {
  const MaterialMap* materials;
  const Phase* phases;  ///< sorted by material
  Index phase_count;
  const double* genes;
  Index stride;
  Index count;
  double* constants;  ///< blocked, two fields a phase

  VOXFIT_INLINE void operator()(Index i) const {
    const double* own = genes + (i < count ? i : count - 1);
    for (Index p = 0; p < phase_count;) {
      const Index m = phases[p].material;
      const Material material = materials[m].value(own, stride);
      const auto unit = material.lame_for(1);
      for (; p < phase_count && phases[p].material == m; ++p) {
        const double modulus = material.modulus_at(phases[p].density);
        constants[blocked(i, 2 * p, 2 * phase_count)] = modulus * unit[0];
        constants[blocked(i, 2 * p + 1, 2 * phase_count)] = modulus * unit[1];
      }
    }
  }
};

}  // namespace voxfit::kernels
