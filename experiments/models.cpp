#include "experiments/models.hpp"

#include <fmt/format.h>

#include "src/examples/specimens.hpp"

namespace voxfit::experiments {
namespace {

constexpr const char* bone_case = R"(image.file = "specimen.mha"
material.bone = { grey = [1, 2], E = 10000, nu = 0.3 }
load.compression.boundary.bottom = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.compression.boundary.top = { face = "z+", displacement = { z = 0 } }
)";

// The knee's force is off the axis, so the shaft bends.
constexpr const char* tibia_case = R"(image.file = "specimen.mha"
material.cortical = { label = 1, E = 18000, nu = 0.3 }
material.cancellous = { label = 2, E = 590, nu = 0.3 }
material.callus = { label = 3, E = 5, nu = 0.4 }
material.titanium = { label = 4, E = 108000, nu = 0.342 }
load.bending.boundary.ankle = { face = "z-", displacement = { x = 0, y = 0, z = 0 } }
load.bending.boundary.knee = { face = "z+", force = [20, 10, -902] }
)";

Image solid_cube(Index edge) {
  return {.size = {edge, edge, edge},
          .spacing = Point{0.02, 0.02, 0.02},
          .voxels = std::vector<std::uint8_t>(edge * edge * edge, 1)};
}

}  // namespace

Scenario scenario_named(const std::string& name) {
  const auto generated = [&](const char* text, Image image,
                             const std::vector<std::string>& overrides = {}) {
    return Scenario{parse_case(text, name, overrides), {std::move(image), {}, {Table{}}}};
  };
  const auto number = [&] { return std::stod(name.substr(name.find(':') + 1)); };
  if (name.starts_with("bone:") || name.starts_with("cube:")) {
    const auto edge = static_cast<Index>(number());
    return generated(
        bone_case, name.starts_with("bone:") ? trabecular_bone(edge) : solid_cube(edge),
        {fmt::format("load.compression.boundary.top.displacement.z={}", -0.0002 * number())});
  }
  if (is_generated(name)) {
    const auto count = [&](double full) {
      return static_cast<Index>(full / (name == "tibia" ? 1 : number()));
    };
    return generated(tibia_case, nailed_tibia({count(169), count(281), count(1334)}));
  }
  const Case spec = read_case(name);
  return {spec, read_inputs(spec)};
}

bool is_generated(const std::string& name) {
  return name.starts_with("bone:") || name.starts_with("cube:") || name == "tibia" ||
         name.starts_with("tibia:");
}

void write_scenario(const std::string& name, const Path& case_file) {
  const Scenario scenario = scenario_named(name);
  write_file(case_file, scenario.spec.text);
  write_image(case_file.parent_path() / scenario.spec.image.file, scenario.inputs.scan.whole());
}

}  // namespace voxfit::experiments
