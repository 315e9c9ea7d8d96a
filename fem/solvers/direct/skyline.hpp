// Where a factor's non-zero blocks lie, and the order in which they can be worked on, after Sydoruk
// and Yershov (2022). Block edges follow the supernodes, up to a widest panel.
#pragma once

#include "fem/solvers/direct/ordering.hpp"
#include "kernels/algebra/panels.hpp"

namespace voxfit::fem {

struct Skyline {
  /// The panels of a round need only those of earlier rounds. Its strips start with the diagonal
  /// blocks.
  struct Round {
    Index first;
    Index diagonals;
    Index below;
  };

  /// `widest` counts nodes, as does the `tallest` strip.
  Skyline(Supernodes supernodes, Index widest, Index tallest);

  std::vector<Id> order;
  std::vector<Id> rows;
  std::vector<kernels::Panel> panels;
  std::vector<Id> panel_of;  ///< for each column
  std::vector<kernels::Source> sources;
  std::vector<kernels::Strip> strips;
  std::vector<Round> rounds;
  Index value_count = 0;
  Index sum_count = 0;  ///< in nodes

 private:
  std::vector<Id> link_sources();
  void cut_strips(const std::vector<Id>& round_of, Index tallest);
};

/// The time to factor with panels up to this wide, in the operations that a CPU's matrix product
/// does meanwhile.
double predicted_cost(const Supernodes& supernodes, Index widest);

/// The width with the least predicted cost.
Index best_panel_width(const Supernodes& supernodes);

}  // namespace voxfit::fem
