// Voxels as runs along x, which are far fewer, and whose neighbours are found without a search.
#pragma once

#include <algorithm>

#include "fem/mesh/pieces.hpp"

namespace voxfit::fem {

/// Consecutive elements, as an interval of sort keys.
struct Run {
  std::uint64_t first;
  std::uint64_t end;
  Index element;  ///< the first

  Index length() const { return end - first; }
  Index last_element() const { return element + length() - 1; }
};

/// A run goes on while its first element and the next are `alike`.
template <class Alike>
std::vector<Run> find_runs(const std::vector<Cell>& cells, const Alike& alike) {
  const std::vector<Index> starts = slab_starts(cells);
  std::vector<std::vector<Run>> slabs(starts.size() - 1);
  kernels::in_parallel(slabs.size(), [&](Index slab) {
    std::vector<Run> runs;
    const Index last = starts[slab + 1];
    for (Index e = starts[slab], end = e + 1; e < last; e = end++) {
      const std::uint64_t key = sort_key(cells[e]);
      while (end < last && sort_key(cells[end]) == key + (end - e) && alike(e, end)) ++end;
      runs.push_back({key, key + (end - e), e});
    }
    slabs[slab] = std::move(runs);
  });
  return concatenated(slabs);
}

/// Calls visit(lower, upper, faces) for the runs that share faces across y or z.
template <class Visit>
void for_touching_runs(std::span<const Run> runs, Index axis, const Visit& visit) {
  // The runs are sorted, so their neighbours along an axis are too.
  const std::uint64_t shift = std::uint64_t{1} << 16 * axis;
  for (Index lower = 0, next = 0; lower < runs.size(); ++lower) {
    const std::uint64_t first = runs[lower].first + shift;
    const std::uint64_t end = runs[lower].end + shift;
    while (next < runs.size() && runs[next].end <= first) ++next;
    for (Index upper = next; upper < runs.size() && runs[upper].first < end; ++upper)
      visit(lower, upper, std::min(runs[upper].end, end) - std::max(runs[upper].first, first));
  }
}

}  // namespace voxfit::fem
