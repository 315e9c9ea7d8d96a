// Passes over the elements or nodes of a mesh that the host's threads share. Nothing in their
// results depends on the number of threads.
#pragma once

#include <algorithm>

#include "fem/mesh/mesh.hpp"
#include "kernels/runtime/threads.hpp"

namespace voxfit::fem {

/// Enough items to repay waking a thread.
inline constexpr Index piece_size = Index{1} << 15;

/// What work(begin, end) returns for each piece of [0, count).
template <class Work>
auto in_pieces(Index count, const Work& work) {
  std::vector<decltype(work(count, count))> results((count + piece_size - 1) / piece_size);
  kernels::in_parallel(results.size(), [&](Index piece) {
    results[piece] = work(piece * piece_size, std::min(count, (piece + 1) * piece_size));
  });
  return results;
}

/// The sum of those, which starts from `sum`.
template <class Sum, class Work>
Sum sum_of_pieces(Index count, Sum sum, const Work& work) {
  for (const auto& part : in_pieces(count, work)) sum += part;
  return sum;
}

template <class Test>
std::vector<Id> indices_where(Index count, const Test& test) {
  return concatenated(in_pieces(count, [&](Index begin, Index end) {
    std::vector<Id> found;
    for (Index i = begin; i < end; ++i) {
      if (test(i)) found.push_back(static_cast<Id>(i));
    }
    return found;
  }));
}

/// Cuts sorted cells into slabs of whole planes, each but the last of a piece or more. Returns
/// where each starts, and the last one ends.
inline std::vector<Index> slab_starts(const std::vector<Cell>& cells) {
  std::vector<Index> starts{0};
  while (starts.back() < cells.size()) {
    const Index top = cells[std::min(starts.back() + piece_size, cells.size()) - 1][2];
    const auto below = [&](const Cell& cell) { return cell[2] <= top; };
    starts.push_back(std::ranges::partition_point(cells, below) - cells.begin());
  }
  return starts;
}

/// Calls work(element) for all elements, and never at once for two that have a node in common.
template <class Work>
void for_elements_apart(const std::vector<Cell>& cells, const Work& work) {
  const std::vector<Index> starts = slab_starts(cells);
  for (const Index odd : {0, 1}) {
    kernels::in_parallel((starts.size() - odd) / 2, [&](Index i) {
      // A copy, which no store to an array of bytes can change.
      const Work own = work;
      for (Index e = starts[2 * i + odd], end = starts[2 * i + odd + 1]; e < end; ++e) own(e);
    });
  }
}

}  // namespace voxfit::fem
