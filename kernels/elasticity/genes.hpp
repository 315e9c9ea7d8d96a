// From genes to elastic constants.
#pragma once

#include <cmath>

#include "kernels/elasticity/material.hpp"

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
  Symmetry symmetry;
  Index terms;  ///< how many entries of its stiffness may be other than 0
  /// A set whose Orthotropic::definiteness is not above this is never solved.
  double least_definiteness;

  VOXFIT_INLINE bool admits(const Material& material) const {
    return material.is_isotropic() || material.orthotropic().definiteness() > least_definiteness;
  }

  /// Then lambda and mu keep their ratio, and each phase needs only one term: that of its modulus.
  VOXFIT_INLINE bool has_fixed_poisson() const {
    return symmetry == Symmetry::isotropic && constants[Material::poisson].gene == no_id;
  }

  VOXFIT_INLINE Material value(const double* genes, Index stride) const {
    Material material{{}, symmetry};
    for (Index c = 0; c < Material::constant_count; ++c)
      material.values[c] = constants[c].value(genes, stride);
    return material;
  }
};

/// The voxels of one material at one density, and with the same axes. It is what a mesh calls a
/// material.
struct Phase {
  Index material;
  double density = 1;
};

/// From genes to the constants of the stiffness's terms, which are NaN for a material that its map
/// does not admit. Padding repeats the last individual.
struct DecodeMaterials {
  const MaterialMap* materials;
  const Phase* phases;          ///< one for each group of terms, sorted by material
  const double* log_densities;  ///< of the phases
  Index phase_count;
  Index term_count;
  const double* genes;
  Index stride;
  Index count;
  double* constants;  ///< blocked

  VOXFIT_INLINE void operator()(Index i) const {
    const double* own = genes + (i < count ? i : count - 1);
    Index term = 0;
    const auto put = [&](double value) { constants[blocked(i, term++, term_count)] = value; };
    for (Index p = 0; p < phase_count;) {
      const Index m = phases[p].material;
      const Material material = materials[m].value(own, stride);
      if (!material.is_isotropic()) {
        const TensorEntries<double> tensor = material.tensor();
        const double factor = materials[m].admits(material) ? 1 : NAN;
        for (Index t = 0; t < materials[m].terms; ++t) put(factor * tensor[t]);
        ++p;
        continue;
      }
      const auto unit = material.lame_for(1);
      const double exponent = material.values[Material::exponent];
      const bool one_term = materials[m].has_fixed_poisson();
      for (; p < phase_count && phases[p].material == m; ++p) {
        // A density law has hundreds of phases, and std::pow would be most of a search.
        const double modulus =
            material.modulus_for(exponent == 0 ? 1 : std::exp(exponent * log_densities[p]));
        put(one_term ? modulus : modulus * unit[0]);
        if (!one_term) put(modulus * unit[1]);
      }
    }
  }
};

}  // namespace voxfit::kernels
