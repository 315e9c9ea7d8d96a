#include "src/parameters/parameters.hpp"

#include "src/base/errors.hpp"

namespace voxfit {
namespace {

/// In the order of Constant.
constexpr std::array material_members{&Material::modulus, &Material::poisson, &Material::exponent,
                                      &Material::offset, &Material::floor};

fem::Lame lame_for(double modulus, double poisson) {
  const auto [lambda, mu] = kernels::lame_constants(modulus, poisson);
  return {lambda, mu};
}

/// The derivative of a phase's constants by one of its material's.
fem::Lame lame_rate(const Material& material, double density, Constant constant) {
  const double nu = material.poisson;
  const double modulus = material.modulus_at(density);
  const double power = std::pow(density, material.exponent);
  const bool floored = material.offset + material.modulus * power < material.floor;
  switch (constant) {
    case Constant::modulus:
      return lame_for(floored ? 0 : power, nu);
    case Constant::exponent:
      return lame_for(floored || density == 0 ? 0 : material.modulus * power * std::log(density),
                      nu);
    case Constant::offset:
      return lame_for(floored ? 0 : 1, nu);
    case Constant::floor:
      return lame_for(floored ? 1 : 0, nu);
    case Constant::poisson:
      break;
  }
  return {modulus * (1 + 2 * nu * nu) / std::pow((1 + nu) * (1 - 2 * nu), 2),
          -modulus / (2 * (1 + nu) * (1 + nu))};
}

}  // namespace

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
  if (constant == Constant::poisson) return (map.high - map.low) / 0.3;
  return constant == Constant::exponent ? map.high - map.low : 2;
}

fem::Elasticity lame_of(const std::vector<Material>& materials, const std::vector<Phase>& phases) {
  fem::Elasticity constants;
  constants.reserve(phases.size());
  for (const auto& [m, density] : phases)
    constants.push_back(lame_for(materials[m].modulus_at(density), materials[m].poisson));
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
      if (!(found->second >= range.low && found->second <= range.high)) {
        throw InputError("{}: the value {} for {} is outside its range, {} to {}", material.where,
                         found->second, key, range.low, range.high);
      }
      return found->second;
    };
    Material& given = materials.emplace_back();
    for (Index c = 0; c < material_members.size(); ++c)
      given.*material_members[c] = value_of(material.key(c), material.constants[c]);
  }
  return materials;
}

Case with_materials(Case spec, const std::vector<Material>& materials) {
  for (Index m = 0; m < materials.size(); ++m) {
    for (Index c = 0; c < material_members.size(); ++c) {
      const double value = materials[m].*material_members[c];
      spec.materials[m].constants[c] = {value, value};
    }
  }
  return spec;
}

Parameters::Parameters(const std::vector<MaterialSpec>& materials) : maps_(materials.size()) {
  for (Index m = 0; m < materials.size(); ++m) {
    for (Index c = 0; c < material_members.size(); ++c) {
      const Range& range = materials[m].constants[c];
      const auto constant = static_cast<Constant>(c);
      const fem::Id gene = range.fitted() ? static_cast<fem::Id>(size()) : fem::no_id;
      const kernels::GeneMap& map =
          maps_[m].constants[c] = {gene, constant == Constant::modulus, range.low, range.high};
      if (range.fitted())
        fitted_.push_back({materials[m].name + "." + materials[m].key(c), m, constant, map});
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
    const auto [lambda, mu] = lame_rate(material, phases[p].density, parameter.constant);
    result[p] = {lambda * slope, mu * slope};
  }
  return result;
}

}  // namespace voxfit
