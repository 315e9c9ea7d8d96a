#include "src/parameters/parameters.hpp"

#include "src/base/errors.hpp"
#include "src/base/statistics.hpp"

namespace voxfit {
namespace {

// In terms of Orthotropic::definiteness. The first is that of an isotropic nu of 0.498, beyond
// which solves take hundreds of iterations. The second, of 0.45, is good for a start.
constexpr double solvable_definiteness = 0.01;
constexpr double safe_definiteness = 0.2;
constexpr Index tried_starts = 4096;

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
      if (!material.is_parameter(c)) return range.low;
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
    Material& given = materials.emplace_back(Material{{}, material.symmetry});
    for (Index c = 0; c < Material::constant_count; ++c) given.values[c] = value_of(c);
  }
  for (Index m = 0; m < materials.size(); ++m) {
    for (const auto& [c, tie] : spec.materials[m].ties)
      materials[m].values[c] = tie.ratio * materials[tie.material].values[tie.constant];
    spec.materials[m].require_definite(materials[m]);
  }
  return materials;
}

Case with_materials(Case spec, const std::vector<Material>& materials) {
  for (Index m = 0; m < materials.size(); ++m) {
    for (Index c = 0; c < Material::constant_count; ++c) {
      const double value = materials[m].values[c];
      spec.materials[m].constants[c] = {value, value};
    }
    spec.materials[m].map.reset();
  }
  return spec;
}

Parameters::Parameters(const std::vector<MaterialSpec>& materials) {
  for (Index m = 0; m < materials.size(); ++m) {
    maps_.push_back({{}, materials[m].symmetry, materials[m].stiffness_entries(), 0});
    for (Index c = 0; c < Material::constant_count; ++c) {
      const Range& range = materials[m].constants[c];
      const bool is_modulus = kernels::material_constants[c].is_modulus;
      const fem::Id gene = materials[m].is_parameter(c) ? static_cast<fem::Id>(size()) : fem::no_id;
      const kernels::GeneMap& map =
          maps_[m].constants[c] = {gene, is_modulus, range.low, range.high};
      if (gene != fem::no_id) fitted_.push_back({materials[m].parameter_name(c), m, c, map});
      if (is_modulus && materials[m].key(c) != nullptr) has_every_modulus_ &= range.fitted();
    }
  }
  for (Index m = 0; m < materials.size(); ++m) {
    for (const auto& [c, tie] : materials[m].ties)
      maps_[m].constants[c].gene = maps_[tie.material].constants[tie.constant].gene;
  }
  find_middle(materials);
}

void Parameters::find_middle(const std::vector<MaterialSpec>& materials) {
  std::vector<Index> varied;
  for (Index m = 0; m < materials.size(); ++m) {
    if (!materials[m].is_isotropic() && materials[m].has_ranges()) varied.push_back(m);
  }
  const auto definiteness = [&](const Genes& genes) {
    double least = 1;
    for (const Index m : varied)
      least = std::min(least, maps_[m].value(genes.data(), 1).orthotropic().definiteness());
    return least;
  };
  middle_ = Genes::Constant(size(), 0.5);
  if (definiteness(middle_) < safe_definiteness) {
    // Each point, and the corner beyond it.
    const Eigen::MatrixXd points = sobol_points(size(), 0, tried_starts);
    std::vector<Genes> starts{middle_};
    for (const auto& point : points.colwise())
      starts.insert(starts.end(), {point, point.array().round()});
    const Genes best = std::ranges::max(starts, {}, definiteness);
    for (const Index m : varied) {
      materials[m].require_definite(maps_[m].value(best.data(), 1),
                                    "even at the best of its ranges, ");
    }
    const double wanted = std::min(safe_definiteness, definiteness(best) / 2);
    std::erase_if(starts, [&](const Genes& genes) { return definiteness(genes) < wanted; });
    middle_ =
        std::ranges::min(starts, {}, [&](const Genes& genes) { return (genes - middle_).norm(); });
  }
  for (const Index m : varied)
    maps_[m].least_definiteness = std::min(solvable_definiteness, definiteness(middle_) / 2);
}

bool Parameters::admits(const Genes& genes) const {
  return std::ranges::all_of(maps_, [&](const kernels::MaterialMap& map) {
    return map.symmetry == kernels::Symmetry::isotropic || map.admits(map.value(genes.data(), 1));
  });
}

Eigen::MatrixXd Parameters::admitted(const Eigen::MatrixXd& genes) const {
  std::vector<Eigen::Index> kept;
  for (Eigen::Index i = 0; i < genes.cols(); ++i) {
    if (admits(genes.col(i))) kept.push_back(i);
  }
  return genes(Eigen::all, kept);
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

Eigen::VectorXd Parameters::rates(const Genes& genes, Index gene,
                                  const WholeSpecimen& specimen) const {
  Eigen::VectorXd rates = Eigen::VectorXd::Zero(specimen.terms.size());
  for (Index m = 0; m < maps_.size(); ++m) {
    // Constants that are tied share their gene.
    for (Index c = 0; c < Material::constant_count; ++c) {
      if (maps_[m].constants[c].gene != gene) continue;
      const Parameter own{{}, m, c, maps_[m].constants[c]};
      const Material material = maps_[m].value(genes.data(), 1);
      const double slope = own.slope(genes);
      for (const fem::Terms::Group& group : specimen.terms.groups()) {
        const Phase& phase = specimen.phases[group.first_material];
        if (phase.material != m) continue;
        const auto add = [&](const auto& entries) {
          for (Index t = 0; t < group.terms; ++t)
            rates(group.first_term + t) += slope * entries.at(t);
        };
        if (group.is_isotropic()) {
          add(material.lame_rates(c, phase.density));
        } else {
          add(material.tensor_rates(c, own.is_modulus()));
        }
      }
    }
  }
  return rates;
}

}  // namespace voxfit
