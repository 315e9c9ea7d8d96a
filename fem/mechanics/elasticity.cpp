#include "fem/mechanics/elasticity.hpp"

#include <algorithm>

namespace voxfit::fem {

Eigen::VectorXd term_constants(const Elasticity& materials) {
  Eigen::VectorXd constants(terms_per_material * materials.size());
  for (Index m = 0; m < materials.size(); ++m)
    std::ranges::copy(constants_of(materials[m]), &constants(terms_per_material * m));
  return constants;
}

Elasticity with_term_constants(const Eigen::VectorXd& constants) {
  Elasticity materials;
  for (Eigen::Index t = 0; t < constants.size(); t += terms_per_material)
    materials.push_back({constants(t), constants(t + 1)});
  return materials;
}

double smallest_scale(const Elasticity& materials) {
  return scale_of(std::ranges::min(materials, {}, scale_of));
}

double largest_scale(const Elasticity& materials) {
  return scale_of(std::ranges::max(materials, {}, scale_of));
}

Elasticity multiplied(Elasticity materials, double factor) {
  for (Lame& material : materials) material = {factor * material.lambda, factor * material.mu};
  return materials;
}

/// An energy is the sum of a part in proportion to the shear modulus and one to the bulk modulus.
std::array<double, 2> energy_ratios(const Elasticity& before, const Elasticity& after) {
  const auto bulk = [](const Lame& material) { return 3 * material.lambda + 2 * material.mu; };
  std::vector<double> ratios;
  for (Index m = 0; m < after.size(); ++m) {
    ratios.push_back(after[m].mu / before[m].mu);
    ratios.push_back(bulk(after[m]) / bulk(before[m]));
  }
  const auto [low, high] = std::ranges::minmax(ratios);
  return {low, high};
}

}  // namespace voxfit::fem
