#include "src/diagnostics/material_checks.hpp"

#include "src/specimen/map_cells.hpp"

namespace voxfit {
namespace {

/// A search that is pressed against the least definiteness ends within this factor of it.
constexpr double pressed_definiteness = 1.5;
/// Of a map's volume. Some cells at the ends and the corners always lack data.
constexpr double most_share_without_data = 0.1;
constexpr double most_share_at_bound = 0.005;
/// A direction within 20 degrees of an axis is called by that axis.
constexpr double least_naming_cosine = 0.94;

std::string name_direction(const MaterialAxes& axes, Index k) {
  if (axes.point)
    return fmt::format("{} ({})", k + 1, std::array{"radial", "circumferential", "axial"}[k]);
  Index nearest = 0;
  if (axes.rows.row(k).cwiseAbs().maxCoeff(&nearest) < least_naming_cosine)
    return fmt::to_string(k + 1);
  return fmt::format("{} ({})", k + 1, column_keys[nearest]);
}

}  // namespace

std::string describe(const FurtherLoad& load, const MaterialSpec& material) {
  if (load.stress < 3)
    return fmt::format("a tension or compression along direction {}",
                       name_direction(material.axes, load.stress));
  const auto [first, second] = fem::Side{load.stress - 3, false}.other_axes();
  return fmt::format("a shear or torsion between directions {} and {}",
                     name_direction(material.axes, first), name_direction(material.axes, second));
}

void advise_loads(const Problem& problem, const Estimates& estimates,
                  const std::vector<FurtherLoad>& loads, Warnings& warnings) {
  for (const FurtherLoad& load : loads) {
    const MaterialSpec& material = problem.specimen->materials[load.material];
    std::array<std::vector<std::string>, 3> keys;  // open, fixed, and to be gained
    for (Index j = 0; j < problem.parameters.size(); ++j) {
      if (problem.parameters[j].material != load.material) continue;
      const char* key = material.key(problem.parameters[j].constant);
      keys[estimates.parameters[j].identifiable ? 1 : 0].emplace_back(key);
      if (std::ranges::count(load.fixes, j) > 0) keys[2].emplace_back(key);
    }
    warn(warnings, code::further_load,
         "of '{}', the loads fix {}, and leave {} open. The further load that would help most is "
         "{}, which {}. "
         "A tie such as {} = {{ of = ..., ratio = ... }} needs no load",
         material.name, keys[1].empty() ? "nothing" : fmt::to_string(fmt::join(keys[1], ", ")),
         fmt::join(keys[0], ", "), describe(load, material),
         keys[2].empty() ? "would still fix none of those"
                         : fmt::format("would fix {}", fmt::join(keys[2], ", ")),
         keys[0].back());
  }
}

void check_definiteness(const Problem& problem, const std::vector<Material>& materials,
                        Warnings& warnings) {
  for (Index m = 0; m < materials.size(); ++m) {
    const double least = problem.parameters.maps()[m].least_definiteness;
    if (least == 0 || materials[m].orthotropic().definiteness() > pressed_definiteness * least)
      continue;
    warn(warnings, code::not_positive_definite,
         "'{}' ended where its stiffness is about to stop being positive definite, so its error "
         "bars do not "
         "hold; narrow the ranges of its Poisson ratios, or fix those that the data leave open",
         problem.specimen->materials[m].name);
  }
}

void check_maps(const Specimen& specimen, Warnings& warnings) {
  const MapCells& cells = *specimen.map_cells;
  for (const MapCells::Region& region : cells.regions) {
    const MaterialSpec& material = specimen.materials[region.material];
    const auto [low, high] = material.constants[Material::modulus];
    const Eigen::VectorXd shares = cells.volumes(region) / cells.volumes(region).sum();
    double without_data = 0;
    double at_bound = 0;
    for (Index i = 0; i < region.count; ++i) {
      const double modulus = specimen.map->moduli(region.first + i);
      if (!specimen.map->resolved[region.first + i]) without_data += shares(i);
      if (modulus < 1.001 * low || modulus > 0.999 * high) at_bound += shares(i);
    }
    if (without_data > most_share_without_data) {
      warn(warnings, code::map_without_data,
           "there are no data for {:.0f}% of the map of '{}': no points lie near, or no load "
           "strains it. The "
           "moduli there only continue their neighbours', and 'resolved' is 0",
           100 * without_data, material.name);
    }
    if (at_bound > most_share_at_bound) {
      warn(warnings, code::at_bound,
           "{:.2g}% of the map of '{}' ended at an end of its range; widen the range",
           100 * at_bound, material.name);
    }
  }
}

}  // namespace voxfit
