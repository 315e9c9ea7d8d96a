#include <algorithm>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

constexpr std::int64_t most_materials = 4096;
constexpr std::int64_t most_parameters = 100;
/// The table that holds the constants of a density law, as their keys start.
constexpr std::string_view law_table = "E.";

Range read_range(const Entry& entry, const Entry::Names& keys) {
  if (entry.is_array()) entry.fail("write a range as {{ min = ..., max = ... }}");
  if (!entry.is_table()) return {entry.number(), entry.number()};
  entry.allow(keys);
  const Range range{entry["min"].number(), entry["max"].number()};
  if (range.low > range.high) {
    entry.fail("the range is upside down: min {} is above max {}", range.low, range.high);
  }
  return range;
}

Calibration read_calibration(const Entry& entry) {
  entry.allow({"slope", "intercept"});
  Calibration calibration;
  if (const auto slope = entry.find("slope")) calibration.slope = slope->number();
  if (const auto intercept = entry.find("intercept")) calibration.intercept = intercept->number();
  return calibration;
}

TwoPhases read_two_phases(const Entry& entry) {
  if (entry.is_text()) {
    entry.choice({"auto"});
    return {};
  }
  entry.allow({"void", "solid"});
  TwoPhases greys;
  if (const auto grey = entry.find("void")) greys.void_grey = grey->within(-1e30, 1e30);
  if (const auto grey = entry.find("solid")) greys.solid_grey = grey->within(-1e30, 1e30);
  if (greys.void_grey && greys.solid_grey && greys.solid_grey <= greys.void_grey)
    entry.fail("the solid is the brighter phase, so its grey must be above the void's");
  return greys;
}

/// A scan has one surface between its two phases, which labels may share out.
void require_one_surface(const std::vector<MaterialSpec>& materials) {
  const MaterialSpec& last = materials.back();
  for (const MaterialSpec& other : materials) {
    if (&other == &last || !other.two_phases || !last.two_phases) continue;
    if (!other.label || !last.label || other.label == last.label) {
      throw InputError(
          "{}: it and '{}' are both the brighter phase, so each needs a 'label' of its own",
          last.where, other.name);
    }
    if (other.two_phases->void_grey != last.two_phases->void_grey ||
        other.two_phases->solid_grey != last.two_phases->solid_grey) {
      throw InputError("{}: shares its surface with '{}', and so needs the same 'grey'", last.where,
                       other.name);
    }
  }
}

Entry::Names law_keys() {
  Entry::Names keys;
  for (const kernels::Constant& constant : kernels::material_constants) {
    const std::string_view key = constant.key;
    if (key.starts_with(law_table)) keys.push_back(key.substr(law_table.size()));
  }
  return keys;
}

Entry::Names material_keys() {
  Entry::Names keys{"label", "grey", "density"};
  for (const kernels::Constant& constant : kernels::material_constants) {
    if (constant.plain_key != nullptr) keys.emplace_back(constant.plain_key);
  }
  keys.insert(keys.end(), {"symmetry", "axes", "mass_density", "fixture", "tissue"});
  return keys;
}

bool is_law(const Entry& modulus) {
  return modulus.is_table() && std::ranges::any_of(law_keys(), [&](std::string_view key) {
           return modulus.find(key).has_value();
         });
}

Range read_constant(const Entry& material, std::string_view key,
                    const kernels::Constant& declared) {
  const bool in_law = key.starts_with(law_table);
  const Entry table = in_law ? material["E"] : material;
  if (in_law) key.remove_prefix(law_table.size());
  if (!table.find(key) && !std::isnan(declared.fallback))
    return {declared.fallback, declared.fallback};
  const Range range =
      read_range(table[key], key == "E" ? Entry::Names{"min", "max", "map", "weight"}
                                        : Entry::Names{"min", "max"});
  if (range.low >= declared.least && range.high <= declared.most) return range;
  if (declared.complaint != nullptr) table[key].fail("{}", declared.complaint);
  table[key].fail("must be from {:g} to {:g}", declared.least, declared.most);
}

/// Also refuses the keys of other symmetries.
void read_symmetry(const Entry& entry, MaterialSpec& material) {
  const Entry::Names names(kernels::symmetry_names.begin(), kernels::symmetry_names.end());
  if (const auto symmetry = entry.find("symmetry"))
    material.symmetry = static_cast<kernels::Symmetry>(symmetry->choice(names));
  Entry::Names own;
  for (const Index c : material.own_constants()) own.emplace_back(material.key(c));
  const auto refuse = [&](const char* key) {
    if (!entry.find(key)) return;
    entry[key].fail("does not go with symmetry = \"{}\", whose constants are {}",
                    names[static_cast<Index>(material.symmetry)], fmt::join(own, ", "));
  };
  for (const kernels::Constant& constant : kernels::material_constants) {
    if (constant.plain_key != nullptr && !constant.belongs_to(material.symmetry))
      refuse(constant.plain_key);
  }
  if (material.is_isotropic()) refuse("axes");
  if (const auto axes = entry.find("axes")) material.axes = read_axes(*axes);
}

void read_map(const Entry& modulus, MaterialSpec& material) {
  if (!modulus.is_table() || (!modulus.find("map") && !modulus.find("weight"))) return;
  material.map = MapSpec{modulus["map"].positive()};
  if (const auto weight = modulus.find("weight")) material.map->weight = weight->positive();
  if (!material.constants[kernels::Material::modulus].fitted())
    modulus.fail("a map needs a range, and its ends are equal");
  // A cell's modulus is then E times its phase's density.
  material.constants[kernels::Material::exponent] = {1, 1};
}

void read_constants(const Entry& entry, MaterialSpec& material) {
  const auto density = entry.find("density");
  const Calibration calibration = density ? read_calibration(*density) : Calibration{};
  if (material.is_isotropic() && is_law(entry["E"])) {
    entry["E"].allow(law_keys());
    material.law = calibration;
  }
  for (const Index c : material.own_constants()) {
    if (const auto own = entry.find(material.key(c)); own && is_tie(*own)) {
      material.ties[c] = {};
    } else {
      material.constants[c] = read_constant(entry, material.key(c), kernels::material_constants[c]);
    }
  }
  if (material.is_isotropic() && !material.ties.contains(kernels::Material::modulus))
    read_map(entry["E"], material);
}

/// Once the ties are known.
void check_anisotropy(const Entry& entry, const MaterialSpec& material) {
  if (material.stiffness_entries() == kernels::tensor_entries && !material.axes.point &&
      material.axes.rows.determinant() < 0)
    entry["axes"].fail("are left-handed, so an angle has no sense; reverse one direction");
  kernels::Material fixed{{}, material.symmetry};
  for (const Index c : material.own_constants()) {
    const bool matters = c >= kernels::Material::e1 && c <= kernels::Material::nu23;
    if (matters && material.constants[c].fitted()) return;
    fixed.values[c] = material.constants[c].low;
  }
  material.require_definite(fixed);
}

void read_fixture(const Entry& entry, MaterialSpec& material) {
  material.fixture = true;
  material.shape = read_fixture_shape(entry["fixture"]);
  for (const char* key : {"label", "grey"}) {
    if (entry.find(key)) entry[key].fail("a fixture is a shape, and claims no voxels of the scan");
  }
  if (material.law) entry["E"].fail("a fixture has no greys for a density law");
  if (material.map) entry["E"].fail("a fixture takes no map");
  if (material.tissue.value_or(false)) entry["tissue"].fail("a fixture is no tissue");
}

MaterialSpec read_material(const Entry& entry) {
  entry.allow(material_keys());
  MaterialSpec material{.where = entry.where(), .name = entry.name()};
  read_symmetry(entry, material);
  read_constants(entry, material);
  if (const auto tissue = entry.find("tissue")) material.tissue = tissue->flag();
  if (entry.find("fixture")) read_fixture(entry, material);
  if (const auto label = entry.find("label")) {
    material.label = static_cast<double>(label->integer(-(1LL << 32), 1LL << 32));
  }
  if (const auto grey = entry.find("grey"); grey && (grey->is_text() || grey->is_table())) {
    material.two_phases = read_two_phases(*grey);
  } else if (grey) {
    const auto ends = grey->items(2, "[64, 255]");
    material.grey = Range{ends[0].number(), ends[1].number()};
    if (material.grey->low > material.grey->high) {
      grey->fail("the range is upside down: {} is above {}", material.grey->low,
                 material.grey->high);
    }
  }
  if (const auto mass = entry.find("mass_density")) {
    material.mass_density = mass->positive();
    if (material.mass_density > 1e6) mass->fail("must be from 1e-30 to 1e6 t/mm^3");
  }
  if (!material.label && !entry.find("grey") && !material.fixture)
    entry.fail("needs a 'label' or a 'grey' range, or a 'fixture'");
  return material;
}

}  // namespace

std::vector<Index> MaterialSpec::own_constants() const {
  std::vector<Index> own;
  for (Index c = 0; c < constants.size(); ++c) {
    if (key(c) != nullptr) own.push_back(c);
  }
  return own;
}

std::vector<MaterialSpec> read_materials(const Entry& entry) {
  std::vector<MaterialSpec> materials;
  std::int64_t parameters = 0;
  for (const Entry& member : entry.members()) {
    if (!member.is_table()) member.fail("a material needs a name, as in [material.bone]");
    materials.push_back(read_material(member));
    require_one_surface(materials);
    parameters += std::ranges::count_if(materials.back().constants, &Range::fitted);
  }
  if (materials.empty() || std::ssize(materials) > most_materials) {
    entry.fail("needs 1 to {} materials, not {}", most_materials, materials.size());
  }
  read_ties(entry, materials);
  for (const MaterialSpec& material : materials) check_anisotropy(entry[material.name], material);
  if (std::ranges::all_of(materials, &MaterialSpec::fixture))
    entry.fail("has only fixtures; one material must claim voxels of the scan");
  if (parameters > most_parameters) {
    entry.fail("has {} ranges, and the limit is {}", parameters, most_parameters);
  }
  return materials;
}

}  // namespace voxfit
