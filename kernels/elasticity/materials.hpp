// From genes to elastic constants.
#pragma once

#include <cmath>

#include "kernels/runtime/portable.hpp"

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

/// E = max(offset + modulus * density^exponent, floor), which is `modulus` for a plain material.
struct Material {
  double modulus;
  double poisson;
  double exponent = 0;
  double offset = 0;
  double floor = 0;

  VOXFIT_INLINE double modulus_at(double density) const {
    return std::fmax(offset + modulus * std::pow(density, exponent), floor);
  }
  bool operator==(const Material&) const = default;
};

/// A map for each of a material's constants, in their order.
struct MaterialMap {
  std::array<GeneMap, 5> constants;

  VOXFIT_INLINE Material value(const double* genes, Index stride) const {
    return {constants[0].value(genes, stride), constants[1].value(genes, stride),
            constants[2].value(genes, stride), constants[3].value(genes, stride),
            constants[4].value(genes, stride)};
  }
};

/// The voxels of one material at one density. It is what a mesh calls a material.
struct Phase {
  Index material;
  double density = 1;
};

VOXFIT_INLINE std::array<double, 2> lame_constants(double modulus, double poisson) {
  const double mu = modulus / (2 * (1 + poisson));
  return {2 * mu * poisson / (1 - 2 * poisson), mu};
}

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
      const auto unit = lame_constants(1, material.poisson);
      for (; p < phase_count && phases[p].material == m; ++p) {
        const double modulus = material.modulus_at(phases[p].density);
        constants[blocked(i, 2 * p, 2 * phase_count)] = modulus * unit[0];
        constants[blocked(i, 2 * p + 1, 2 * phase_count)] = modulus * unit[1];
      }
    }
  }
};

}  // namespace voxfit::kernels
