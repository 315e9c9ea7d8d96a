#include "src/base/statistics.hpp"
#include "src/specimen/map_cells.hpp"
#include "src/write/report/parts.hpp"

namespace voxfit::report {

Json map_part(const Specimen& specimen, Index room) {
  if (!specimen.map) return nullptr;
  const MapEstimate& map = *specimen.map;
  const MapCells& cells = *specimen.map_cells;
  const auto& [size, first, step, greys] = cells.greys;
  Json json{{"size", size}, {"first", first}, {"step", step}, {"greys", quantised(greys, 1e-3)}};
  // Of the cells that have data: the grey, the modulus and the material.
  constexpr Index most_dots = 5000;
  std::vector<float> dots;
  for (const Index c :
       scattered(cells.size(), std::min(most_dots, fitting(room, 3 * sizeof(float))))) {
    if (!map.resolved[c]) continue;
    for (const double value :
         {cells.cells[c].grey, map.moduli(c), static_cast<double>(cells.cells[c].material)})
      dots.push_back(static_cast<float>(value));
  }
  // The slices start at the clearest feature.
  Eigen::ArrayXd clearness = map.moduli.array().log();
  for (const MapCells::Region& region : cells.regions) {
    auto own = clearness.segment(region.first, region.count);
    own =
        (own - median(own)).abs() / map.errors.segment(region.first, region.count).array().max(0.2);
  }
  json["through"] =
      cells.cells[std::max_element(clearness.begin(), clearness.end()) - clearness.begin()].centre;
  json["dots"] = packed(dots);
  return json;
}

}  // namespace voxfit::report
