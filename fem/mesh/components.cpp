#include "fem/mesh/components.hpp"

#include "fem/mesh/runs.hpp"
#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

Components own_components(const Solid& solid) {
  const std::vector<Run> runs = find_runs(solid.cells, [](Index, Index) { return true; });
  DisjointSets sets(runs.size());
  for (const Index axis : {1, 2})
    for_touching_runs(runs, axis,
                      [&](Index lower, Index upper, Index) { sets.unite(lower, upper); });

  const auto [component_of_run, count] = std::move(sets).number();
  Components components{{}, std::vector<Index>(count)};
  components.of_element.reserve(solid.element_count());
  for (Index run = 0; run < runs.size(); ++run) {
    const Index length = runs[run].length();
    components.of_element.insert(components.of_element.end(), length, component_of_run[run]);
    components.sizes[component_of_run[run]] += length;
  }
  return components;
}

}  // namespace

Components find_components(const Solid& solid, const Communicator& comm) {
  Components own = own_components(solid);
  if (comm.alone()) return own;
  const Index before = comm.count_before(own.sizes.size());
  const auto number_of = [&](Id element) { return before + own.of_element[element]; };
  std::vector<std::array<Index, 2>> links;
  for (const Join& join : find_joins(solid, comm, number_of)) {
    if (join.side.upper) links.push_back({number_of(join.element), join.beyond});
  }
  std::ranges::sort(links);
  links.erase(std::unique(links.begin(), links.end()), links.end());

  const std::vector<Index> sizes = comm.gather(own.sizes);
  DisjointSets sets(sizes.size());
  for (const auto& [lower, upper] : comm.gather(std::move(links))) sets.unite(lower, upper);
  const auto [whole, count] = std::move(sets).number();
  for (Id& component : own.of_element) component = whole[before + component];
  own.sizes.assign(count, 0);
  for (Index piece = 0; piece < sizes.size(); ++piece) own.sizes[whole[piece]] += sizes[piece];
  return own;
}

void keep_components(Solid& solid, const Components& components, const std::vector<bool>& kept) {
  Index count = 0;
  for (Index e = 0; e < solid.element_count(); ++e) {
    if (!kept[components.of_element[e]]) continue;
    solid.cells[count] = solid.cells[e];
    solid.materials[count++] = solid.materials[e];
  }
  solid.cells.resize(count);
  solid.materials.resize(count);
}

}  // namespace voxfit::fem
