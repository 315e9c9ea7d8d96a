#include "src/parameters/parameters.hpp"

#include "src/base/errors.hpp"

namespace voxfit {

double Parameter::gene_of(double value) const {
  return is_modulus() ? std::log(value / map.low) / span()
                      : (value - map.low) / (map.high - map.low);
}

double Parameter::gene_within(double value) const {
  // Another program's logarithmic steps miss the ends by a rounding.
  const double nearest = std::clamp(value, map.low, map.high);
  if (!(std::abs(value - nearest) <= 1e-12 * std::abs(nearest))) return std::nan("");
  return std::clamp(gene_of(nearest), 0.0, 1.0);
}

double Parameter::slope(const Genes& genes) const {
  return is_modulus() ? value(genes) * span() : map.high - map.low;
}

double Parameter::span() const {
  if (is_modulus()) return std::log(map.high / map.low);
  const double large_change = declaration().large_change;
  return large_change > 0 ? (map.high - map.low) / large_change : 2;
}

std::vector<Material> given_materials(const Case& spec,
                                      const std::map<std::string, double>& values) {
  std::vector<Material> materials;
  for (const MaterialSpec& material : spec.materials) {
    const auto value_of = [&](Index c) {
      const Range& range = material.constants[c];
      const char* key = material.key(c);
      if (!range.fitted()) return range.low;
      const auto found = values.find(material.parameter_name(c));
      if (found == values.end()) {
        throw InputError(
            "{0}: {1} is a range, and a solve needs a value: use --set material.{2}.{1}=VALUE, "
            "or --from a result.json that has it",
            material.where, key, material.name);
      }
      if (!(found->second >= range.low && found->second <= range.high)) {
        throw InputError("{}: the value {} for {} is outside its range, {} to {}", material.where,
                         found->second, key, range.low, range.high);
      }
      return found->second;
    };
    Material& given = materials.emplace_back();
    for (Index c = 0; c < Material::constant_count; ++c) given.values[c] = value_of(c);
  }
  return materials;
}

Case with_materials(Case spec, const std::vector<Material>& materials) {
  for (Index m = 0; m < materials.size(); ++m) {
    for (Index c = 0; c < Material::constant_count; ++c) {
      const double value = materials[m].values[c];
      spec.materials[m].constants[c] = {value, value};
    }
  }
  return spec;
}

Parameters::Parameters(const std::vector<MaterialSpec>& materials) : maps_(materials.size()) {
  for (Index m = 0; m < materials.size(); ++m) {
    for (Index c = 0; c < Material::constant_count; ++c) {
      const Range& range = materials[m].constants[c];

      const fem::Id gene = range.fitted() ? static_cast<fem::Id>(size()) : fem::no_id;
      const kernels::GeneMap& map = maps_[m].constants[c] = {
          gene, kernels::material_constants[c].is_modulus, range.low, range.high};
      if (range.fitted()) fitted_.push_back({materials[m].parameter_name(c), m, c, map});
    }
  }
}

Eigen::VectorXd Parameters::spans() const {
  return Eigen::VectorXd::NullaryExpr(size(), [&](Index gene) { return fitted_[gene].span(); });
}

std::vector<std::string> Parameters::names() const {
  std::vector<std::string> all;
  all.reserve(fitted_.size());
  for (const Parameter& parameter : fitted_) all.push_back(parameter.name);
  return all;
}

std::vector<double> Parameters::values(const double* genes) const {
  std::vector<double> all;
  all.reserve(fitted_.size());
  for (const Parameter& parameter : fitted_) all.push_back(parameter.map.value(genes, 1));
  return all;
}

std::vector<Material> Parameters::materials(const Genes& genes) const {
  std::vector<Material> result;
  result.reserve(maps_.size());
  for (const kernels::MaterialMap& map : maps_) result.push_back(map.value(genes.data(), 1));
  return result;
}

fem::Elasticity Parameters::rates(const Genes& genes, Index gene,
                                  const std::vector<Phase>& phases) const {
  const Parameter& parameter = fitted_[gene];
  const Material material = maps_[parameter.material].value(genes.data(), 1);
  const double slope = parameter.slope(genes);
  fem::Elasticity result(phases.size());
  for (Index p = 0; p < phases.size(); ++p) {
    if (phases[p].material != parameter.material) continue;
    const auto [lambda, mu] = material.lame_rates(parameter.constant, phases[p].density);
    result[p] = {lambda * slope, mu * slope};
  }
  return result;
}

}  // namespace voxfit
