#include "fem/mesh/components.hpp"

#include "fem/mesh/runs.hpp"
#include "fem/mesh/shares.hpp"

namespace voxfit::fem {
namespace {

/// Threads unite the runs within slabs, whose sets are apart, and one then joins the slabs.
DisjointSets unite_runs(const std::vector<Run>& runs, const std::vector<Index>& slabs) {
  const auto first_from = [&](auto member, auto value) -> Index {
    return std::ranges::lower_bound(runs, value, {}, member) - runs.begin();
  };
  DisjointSets sets(runs.size());
  const auto unite = [&](Index begin, Index end, Index axis) {
    for_touching_runs(
        std::span(runs).subspan(begin, end - begin), axis,
        [&](Index lower, Index upper, Index) { sets.unite(begin + lower, begin + upper); });
  };
  kernels::in_parallel(slabs.size() - 1, [&](Index slab) {
    for (const Index axis : {1, 2})
      unite(first_from(&Run::element, slabs[slab]), first_from(&Run::element, slabs[slab + 1]),
            axis);
  });
  constexpr std::uint64_t plane = std::uint64_t{1} << 32;
  for (Index slab = 1; slab + 1 < slabs.size(); ++slab) {
    const std::uint64_t cut = runs[first_from(&Run::element, slabs[slab])].first / plane * plane;
    unite(first_from(&Run::first, cut - plane), first_from(&Run::first, cut + plane), 2);
  }
  return sets;
}

Components own_components(const Solid& solid) {
  const std::vector<Run> runs = find_runs(solid.cells, [](Index, Index) { return true; });
  const auto [component_of_run, count] = unite_runs(runs, slab_starts(solid.cells)).number();
  Components components{std::vector<Id>(solid.element_count()), std::vector<Index>(count)};
  for (Index run = 0; run < runs.size(); ++run) {
    const Id component = component_of_run[run];
    components.sizes[component] += runs[run].length();
    if (component > 0)
      std::fill_n(&components.of_element[runs[run].element], runs[run].length(), component);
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
