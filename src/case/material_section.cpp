#include <algorithm>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

constexpr std::int64_t most_materials = 4096;
constexpr std::int64_t most_parameters = 100;
/// The table that holds the constants of a density law, as their keys start.
constexpr std::string_view law_table = "E.";

Range read_range(const Entry& entry) {
  if (entry.is_array()) entry.fail("write a range as {{ min = ..., max = ... }}");
  if (!entry.is_table()) return {entry.number(), entry.number()};
  entry.allow({"min", "max"});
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
  keys.insert(keys.end(), {"mass_density", "fixture", "tissue"});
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
  const Range range = read_range(table[key]);
  if (range.low >= declared.least && range.high <= declared.most) return range;
  if (declared.complaint != nullptr) table[key].fail("{}", declared.complaint);
  table[key].fail("must be from {:g} to {:g}", declared.least, declared.most);
}

void read_fixture(const Entry& entry, MaterialSpec& material) {
  material.fixture = true;
  material.shape = read_fixture_shape(entry["fixture"]);
  for (const char* key : {"label", "grey"}) {
    if (entry.find(key)) entry[key].fail("a fixture is a shape, and claims no voxels of the scan");
  }
  if (material.law) entry["E"].fail("a fixture has no greys for a density law");
  if (material.tissue.value_or(false)) entry["tissue"].fail("a fixture is no tissue");
}

MaterialSpec read_material(const Entry& entry) {
  entry.allow(material_keys());
  MaterialSpec material{.where = entry.where(), .name = entry.name()};
  const auto density = entry.find("density");
  const Calibration calibration = density ? read_calibration(*density) : Calibration{};
  if (is_law(entry["E"])) {
    entry["E"].allow(law_keys());
    material.law = calibration;
  }
  for (const Index c : material.own_constants())
    material.constants[c] = read_constant(entry, material.key(c), kernels::material_constants[c]);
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
  if (std::ranges::all_of(materials, &MaterialSpec::fixture))
    entry.fail("has only fixtures; one material must claim voxels of the scan");
  if (parameters > most_parameters) {
    entry.fail("has {} ranges, and the limit is {}", parameters, most_parameters);
  }
  return materials;
}

}  // namespace voxfit
