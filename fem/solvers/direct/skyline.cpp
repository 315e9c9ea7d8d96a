#include "fem/solvers/direct/skyline.hpp"

#include <algorithm>

namespace voxfit::fem {
namespace {

/// Calls visit(first, count) for the fewest and most even intervals that are no longer than `most`.
template <class Visit>
void for_intervals(Index length, Index most, const Visit& visit) {
  const Index intervals = (length + most - 1) / most;
  for (Index i = 0; i < intervals; ++i) {
    const Index first = length * i / intervals;
    visit(static_cast<Id>(first), static_cast<Id>(length * (i + 1) / intervals - first));
  }
}

}  // namespace

Skyline::Skyline(Supernodes supernodes, Index widest, Index tallest)
    : order(std::move(supernodes.order)) {
  for (Index s = 0; s < supernodes.widths.size(); ++s) {
    for_intervals(supernodes.widths[s], widest, [&](Id skipped, Id width) {
      const auto height = static_cast<Id>(supernodes.rows[s].size() - skipped);
      const auto below = static_cast<Id>((height - width + tallest - 1) / tallest);
      panels.push_back({supernodes.rows.start[s] + skipped, value_count, sum_count,
                        static_cast<Id>(panel_of.size()), width, height, below, 0, 0});
      panel_of.insert(panel_of.end(), width, static_cast<Id>(panels.size() - 1));
      value_count += 9 * Index{width} * height;
      sum_count += std::max(height, below * width);
    });
  }
  rows = std::move(supernodes.rows.items);
  cut_strips(link_sources(), tallest);
}

/// Returns each panel's round.
std::vector<Id> Skyline::link_sources() {
  std::vector<kernels::Source> links;
  std::vector<Id> targets;
  std::vector<Id> round_of(panels.size());
  for (Id p = 0; p < panels.size(); ++p) {
    for (Id i = panels[p].width; i < panels[p].height; ++i) {
      const Id target = panel_of[rows[panels[p].rows + i]];
      if (i == panels[p].width || target != targets.back()) {
        links.push_back({p, i, 0});
        targets.push_back(target);
        round_of[target] = std::max(round_of[target], round_of[p] + 1);
      }
      ++links.back().count;
    }
  }
  const Groups by_target =
      group_by(links.size(), panels.size(), [&](Index i) { return targets[i]; });
  for (const Id link : by_target.items) sources.push_back(links[link]);
  for (Index p = 0; p < panels.size(); ++p) {
    panels[p].first_source = by_target.start[p];
    panels[p].source_end = by_target.start[p + 1];
  }
  return round_of;
}

void Skyline::cut_strips(const std::vector<Id>& round_of, Index tallest) {
  const Groups by_round =
      group_by(panels.size(), panels.empty() ? 0 : std::ranges::max(round_of) + 1,
               [&](Index p) { return round_of[p]; });
  for (Index r = 0; r < by_round.size(); ++r) {
    const Index start = strips.size();
    for (const Id p : by_round[r]) strips.push_back({p, 0, panels[p].width, 0});
    for (const Id p : by_round[r]) {
      Id number = 0;
      for_intervals(panels[p].height - panels[p].width, tallest, [&](Id first, Id count) {
        strips.push_back({p, panels[p].width + first, count, number++});
      });
    }
    rounds.push_back({start, by_round[r].size(), strips.size() - start - by_round[r].size()});
  }
}

double predicted_cost(const Supernodes& supernodes, Index widest) {
  // A product takes as much longer to load and store its result as if it were this many columns
  // deeper. Work on a diagonal block is several times slower, and only one thread's.
  constexpr double extra_depth = 48;
  constexpr double division_cost = 2;
  constexpr double diagonal_cost = 6;
  double cost = 0;
  for (Index s = 0; s < supernodes.widths.size(); ++s) {
    for_intervals(supernodes.widths[s], widest, [&](Id skipped, Id nodes) {
      const double width = 3.0 * nodes;
      const double below = 3 * static_cast<double>(supernodes.rows[s].size() - skipped - nodes);
      // The squares on the diagonal are updated whole.
      const double entries = below * (below + std::min(below, 3 * static_cast<double>(widest)));
      cost += entries * (width + extra_depth) +
              width * width * (division_cost * below + diagonal_cost * width / 3);
    });
  }
  return cost;
}

Index best_panel_width(const Supernodes& supernodes) {
  return std::ranges::min(std::array<Index, 8>{16, 24, 32, 48, 64, 96, 128, 192}, {},
                          [&](Index width) { return predicted_cost(supernodes, width); });
}

}  // namespace voxfit::fem
