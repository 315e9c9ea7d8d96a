#include "fem/mesh/components.hpp"

#include "fem/mesh/shares.hpp"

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

Components own_components(const Solid& solid) {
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
