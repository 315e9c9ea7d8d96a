#include "src/model/parameters.hpp"

#include "src/errors.hpp"

namespace voxfit {

std::vector<fem::Lame> lame_of(const std::vector<Material>& materials) {
  std::vector<fem::Lame> constants;
  for (const auto& [modulus, poisson] : materials) {
    const auto [lambda, mu] = kernels::lame_constants(modulus, poisson);
    constants.push_back({lambda, mu});
  }
  return constants;
}

std::vector<Material> given_materials(const Case& spec,
                                      const std::map<std::string, double>& values) {
  std::vector<Material> materials;
  for (const MaterialSpec& material : spec.materials) {
    const auto value_of = [&](const char* key, const Range& range) {
      if (!range.fitted()) return range.low;
      const auto found = values.find(material.name + "." + key);
      if (found == values.end()) {
        throw InputError(
            "{0}: {1} is a range, and a solve needs a value: use --set material.{2}.{1}=VALUE, "
            "or --from a result.json that has it",
            material.where, key, material.name);
      }
      if (found->second < range.low || found->second > range.high) {
        throw InputError("{}: the value {} for {} is outside its range, {} to {}", material.where,
                         found->second, key, range.low, range.high);
      }
      return found->second;
    };
    materials.push_back({value_of("E", material.modulus), value_of("nu", material.poisson)});
  }
  return materials;
}

Case with_materials(Case spec, const std::vector<Material>& materials) {
  for (Index m = 0; m < materials.size(); ++m) {
    spec.materials[m].modulus = {materials[m].modulus, materials[m].modulus};
    spec.materials[m].poisson = {materials[m].poisson, materials[m].poisson};
  }
  return spec;
}

Parameters::Parameters(const std::vector<MaterialSpec>& materials) {
  for (const MaterialSpec& material : materials) {
    const auto map_of = [&](const char* suffix, const Range& range, bool logarithmic) {
      const fem::Id gene = range.fitted() ? static_cast<fem::Id>(size()) : fem::no_id;
      const kernels::GeneMap map{gene, logarithmic, range.low, range.high};
      if (range.fitted()) fitted_.push_back({material.name + suffix, maps_.size(), map});
      return map;
    };
    maps_.push_back({map_of(".E", material.modulus, true), map_of(".nu", material.poisson, false)});
  }
}

std::vector<Material> Parameters::materials(const Genes& genes) const {
  std::vector<Material> result;
  for (const auto& [modulus, poisson] : maps_) {
    result.push_back({modulus.value(genes.data(), 1), poisson.value(genes.data(), 1)});
  }
  return result;
}

std::vector<fem::Lame> Parameters::rates(const Genes& genes, Index gene) const {
  const Parameter& parameter = fitted_[gene];
  const double modulus = maps_[parameter.material].modulus.value(genes.data(), 1);
  const double nu = maps_[parameter.material].poisson.value(genes.data(), 1);
  auto [lambda, mu] = kernels::lame_constants(modulus, nu);
  if (!parameter.is_modulus()) {
    lambda = modulus * (1 + 2 * nu * nu) / std::pow((1 + nu) * (1 - 2 * nu), 2);
    mu = -mu / (1 + nu);
  }
  std::vector<fem::Lame> result(maps_.size());
  result[parameter.material] = {lambda * parameter.width(), mu * parameter.width()};
  return result;
}

}  // namespace voxfit
