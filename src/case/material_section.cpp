#include <algorithm>

#include "src/case/sections.hpp"

namespace voxfit {
namespace {

constexpr std::int64_t most_materials = 4096;
constexpr std::int64_t most_parameters = 100;
constexpr double greatest_modulus = 1e15;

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

Range read_modulus(const Entry& entry) {
  const Range range = read_range(entry);
  if (range.low < least_modulus || range.high > greatest_modulus) {
    entry.fail("a Young's modulus must be positive, from 1e-12 to 1e15 MPa");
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

bool is_law(const Entry& modulus) {
  return modulus.is_table() &&
         (modulus.find("a") || modulus.find("b") || modulus.find("c") || modulus.find("floor"));
}

void read_law(const Entry& entry, MaterialSpec& material) {
  entry.allow({"a", "b", "c", "floor"});
  const auto read = [&](const char* key, Range absent, double least, double most) {
    const auto given = entry.find(key);
    const Range range = given ? read_range(*given) : absent;
    if (range.low < least || range.high > most)
      given->fail("must be from {:g} to {:g}", least, most);
    return range;
  };
  material[Constant::modulus] = read_modulus(entry["a"]);
  material[Constant::exponent] = read("b", {1, 1}, 0, 20);
  material[Constant::offset] = read("c", {}, -greatest_modulus, greatest_modulus);
  material[Constant::floor] = read("floor", {}, 0, greatest_modulus);
}

MaterialSpec read_material(const Entry& entry) {
  entry.allow({"label", "grey", "density", "E", "nu", "mass_density"});
  MaterialSpec material{.where = entry.where(), .name = entry.name()};
  const auto density = entry.find("density");
  const Calibration calibration = density ? read_calibration(*density) : Calibration{};
  if (is_law(entry["E"])) {
    material.law = calibration;
    read_law(entry["E"], material);
  } else {
    material[Constant::modulus] = read_modulus(entry["E"]);
  }
  const Range& poisson = material[Constant::poisson] = read_range(entry["nu"]);
  if (const auto label = entry.find("label")) {
    material.label = static_cast<double>(label->integer(-(1LL << 32), 1LL << 32));
  }
  if (const auto grey = entry.find("grey")) {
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
  if (!material.label && !material.grey) entry.fail("needs a 'label' or a 'grey' range");
  if (poisson.low <= -1 || poisson.high >= 0.5) {
    entry["nu"].fail(
        "a Poisson ratio must be above -1 and below 0.5, where nothing can be compressed");
  }
  return material;
}

}  // namespace

std::vector<MaterialSpec> read_materials(const Entry& entry) {
  std::vector<MaterialSpec> materials;
  std::int64_t parameters = 0;
  for (const Entry& member : entry.members()) {
    if (!member.is_table()) member.fail("a material needs a name, as in [material.bone]");
    materials.push_back(read_material(member));
    parameters += std::ranges::count_if(materials.back().constants, &Range::fitted);
  }
  if (materials.empty() || std::ssize(materials) > most_materials) {
    entry.fail("needs 1 to {} materials, not {}", most_materials, materials.size());
  }
  if (parameters > most_parameters) {
    entry.fail("has {} ranges, and the limit is {}", parameters, most_parameters);
  }
  return materials;
}

}  // namespace voxfit
