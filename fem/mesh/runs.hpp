// Voxels as runs along x, which are far fewer, and whose neighbours are found without a search.
#pragma once

#include <algorithm>

#include "fem/mesh/mesh.hpp"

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
  std::vector<Run> runs;
  for (Index e = 0, end = 1; e < cells.size(); e = end++) {
    const std::uint64_t key = sort_key(cells[e]);
    while (end < cells.size() && sort_key(cells[end]) == key + (end - e) && alike(e, end)) ++end;
    runs.push_back({key, key + (end - e), e});
  }
  return runs;
}

/// Calls visit(lower, upper, faces) for the runs that share faces across y or z.
template <class Visit>
void for_touching_runs(const std::vector<Run>& runs, Index axis, const Visit& visit) {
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
