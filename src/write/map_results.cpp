#include "src/write/map_results.hpp"

#include "src/base/statistics.hpp"
#include "src/specimen/map_cells.hpp"

namespace voxfit {

Json describe_maps(const Specimen& specimen) {
  const MapEstimate& map = *specimen.map;
  Json json;
  for (Index r = 0; const MapCells::Region& region : specimen.map_cells->regions) {
    const auto& [uniform, weight, resolution] = map.regions[r++];
    const Eigen::VectorXd moduli = map.moduli.segment(region.first, region.count);
    const Eigen::VectorXd volumes = specimen.map_cells->volumes(region);
    double resolved = 0;
    for (Index c = 0; c < region.count; ++c)
      resolved += map.resolved[region.first + c] ? volumes(c) : 0;
    json[specimen.materials[region.material].name] = {
        {"cells", region.count},
        {"edge", region.edge},
        {"weight", weight},
        {"uniform", uniform},
        {"least", moduli.minCoeff()},
        {"median", median(moduli)},
        {"most", moduli.maxCoeff()},
        {"median_error",
         median(Eigen::VectorXd::NullaryExpr(
             region.count,
             [&](Index c) { return map.total_error(region.material, region.first + c); }))},
        {"resolution", resolution},
        {"resolved_share", resolved / volumes.sum()}};
  }
  return json;
}

std::string summarise_maps(const Specimen& specimen) {
  std::string text;
  const Json maps = describe_maps(specimen);
  for (const auto& map : maps.items()) {
    const auto of = [&](const char* key) { return map.value()[key].get<double>(); };
    text += fmt::format(
        "map of {}: {} cells of {:g} mm, from {:.4g} to {:.4g} MPa with a median of {:.4g}; weight "
        "{:.3g}\n"
        "map of {}: {}; there are data for {:.0f}% of it\n",
        map.key(), of("cells"), of("edge"), of("least"), of("most"), of("median"), of("weight"),
        map.key(),
        std::isfinite(of("resolution"))
            ? fmt::format("it resolves features of {:.2g} mm, typically within {:.0f}%",
                          of("resolution"), 100 * of("median_error"))
            : "it resolves no feature",
        100 * of("resolved_share"));
  }
  return text;
}

void write_map_table(const OpenTable& open, const Specimen& specimen) {
  const MapEstimate& map = *specimen.map;
  const std::vector<Index> numbers = specimen.material_numbers();
  CsvWriter table = open(
      "map", {"x", "y", "z", "material", "volume", "grey", "modulus", "modulus_std", "resolved"});
  for (fem::Id c = 0; c < specimen.map_cells->size(); ++c) {
    const MapCells::Cell& cell = specimen.map_cells->cells[c];
    const Eigen::Vector3d centre = specimen.frame.to_physical(to_point(cell.centre));
    table.add_row({centre.x(), centre.y(), centre.z(), static_cast<double>(numbers[cell.material]),
                   cell.volume, cell.grey, map.moduli(c),
                   map.moduli(c) * map.total_error(cell.material, c), map.resolved[c] ? 1.0 : 0.0});
  }
  table.finish();
}

}  // namespace voxfit
