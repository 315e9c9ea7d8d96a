#include "fem/mesh/components.hpp"

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {
namespace {

/// Consecutive voxels along x, as an interval of sort keys.
struct Run {
  std::uint64_t first;
  std::uint64_t end;
};

std::vector<Run> find_runs(const std::vector<Cell>& cells) {
  std::vector<Run> runs;
  for (const Cell& cell : cells) {
    const std::uint64_t key = sort_key(cell);
    if (runs.empty() || runs.back().end != key) runs.push_back({key, key});
    ++runs.back().end;
  }
  return runs;
}

}  // namespace

Components find_components(const Solid& solid) {
  const std::vector<Run> runs = find_runs(solid.cells);
  DisjointSets sets(runs.size());
  for (const std::uint64_t shift : {sort_key({0, 1, 0}), sort_key({0, 0, 1})}) {
    Index next = 0;
    for (Index run = 0; run < runs.size(); ++run) {
      while (next < runs.size() && runs[next].end <= runs[run].first + shift) ++next;
      for (Index other = next; other < runs.size() && runs[other].first < runs[run].end + shift;
           ++other) {
        sets.unite(run, other);
      }
    }
  }

  const auto [component_of_run, count] = std::move(sets).number();
  Components components{{}, std::vector<Index>(count)};
  components.of_element.reserve(solid.element_count());
  for (Index run = 0; run < runs.size(); ++run) {
    const Index length = runs[run].end - runs[run].first;
    components.of_element.insert(components.of_element.end(), length, component_of_run[run]);
    components.sizes[component_of_run[run]] += length;
  }
  return components;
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
