// The steps of a block Cholesky factorisation L L' and of its triangular solves.
//
// L is stored as panels: a few consecutive columns, with only their non-zero rows. Sizes and rows
// count nodes, of three unknowns each. A task writes only its own strip of a panel, and reads the
// panels before it in a fixed order, so nothing depends on the number of threads.
#pragma once

#include <cmath>

#include "kernels/runtime/portable.hpp"

namespace voxfit::kernels {

/// A dense matrix by columns, whose first `width` rows are its diagonal block.
struct Panel {
  Index rows;    ///< where its sorted rows start
  Index values;  ///< where its values start
  Index sums;    ///< where its products with the right sides start
  Id first;      ///< column
  Id width;
  Id height;
  Id strips;  ///< below the diagonal block
  Id first_source;
  Id source_end;
};

/// An earlier panel, of which `count` rows from `first` on are columns of this one.
struct Source {
  Id panel;
  Id first;
  Id count;
};

/// `count` rows of a panel from `first` on.
struct Strip {
  Id panel;
  Id first;
  Id count;
  Id number;  ///< among those below the diagonal block
};

enum class PanelStep {
  update,             ///< a strip loses the products of its sources
  factor,             ///< a diagonal block
  divide,             ///< a strip, by the transpose of its diagonal block
  forward_diagonal,   ///< x loses the sums of the sources, and is divided by the diagonal block
  forward_strip,      ///< sums = strip * x
  backward_strip,     ///< sums = strip' * x
  backward_diagonal,  ///< x loses the panel's own sums, and is divided by the block's transpose
};

/// Binary search: the first place from `begin` on whose row is at least `row`, or `end`.
VOXFIT_INLINE Index first_from(const Id* rows, Index begin, Index end, Id row) {
  while (begin < end) {
    const Index middle = (begin + end) / 2;
    if (rows[middle] < row) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

struct PanelTasks {
  const Strip* strips;  ///< one for each task
  const Panel* panels;
  const Id* rows;
  const Source* sources;
  double* values;
  // The right sides. The `columns` values of an unknown follow each other.
  double* x;
  double* sums;
  Index columns;

  VOXFIT_INLINE double& at(const Panel& panel, Index row, Index column) const {
    return values[panel.values + column * 3 * panel.height + row];
  }
  VOXFIT_INLINE double* x_of(Index node) const { return x + 3 * node * columns; }
  VOXFIT_INLINE double* sums_of(const Panel& panel, Index slot) const {
    return sums + 3 * (panel.sums + slot) * columns;
  }
};

/// A GPU factors a diagonal block in one phase a column.
inline constexpr Index widest_gpu_panel = 16;

/// A block of threads for each task. A CPU runs `tuned_panels.cpp` in its place.
template <PanelStep Step>
struct PanelKernel : PanelTasks {
  static constexpr PanelStep step = Step;
  static constexpr Index threads = 128;
  static constexpr bool solves_diagonal =
      Step == PanelStep::forward_diagonal || Step == PanelStep::backward_diagonal;
  static constexpr Index phases = Step == PanelStep::factor ? 3 * widest_gpu_panel + 1
                                  : solves_diagonal         ? 2
                                                            : 1;
  using Shared = std::array<double, 3 * widest_gpu_panel>;

  VOXFIT_INLINE void operator()(Index phase, Index task, Index thread, Shared& roots) const {
    const Strip strip = strips[task];
    const Panel panel = panels[strip.panel];
    if constexpr (Step == PanelStep::factor) {
      factor_column(panel, phase, thread, roots);
    } else {
      for (Index item = thread; item < items(panel, strip, phase); item += threads)
        work(panel, strip, phase, item);
    }
  }

 private:
  VOXFIT_INLINE Index items(const Panel& panel, const Strip& strip, Index phase) const {
    if (Step == PanelStep::update) return Index{strip.count} * panel.width;
    if (Step == PanelStep::divide) return 3 * Index{strip.count};
    if (phase == 1) return columns;
    return 3 * columns * (Step == PanelStep::forward_strip ? strip.count : panel.width);
  }

  VOXFIT_INLINE void work(const Panel& panel, const Strip& strip, Index phase, Index item) const {
    if constexpr (Step == PanelStep::update) {
      update_block(panel, strip.first + item % strip.count, item / strip.count);
    } else if constexpr (Step == PanelStep::divide) {
      substitute(panel, &at(panel, 3 * Index{strip.first} + item, 0), 3 * Index{panel.height});
    } else if constexpr (Step == PanelStep::forward_strip) {
      multiply(panel, 3 * Index{strip.first} + item / columns, item % columns);
    } else if constexpr (Step == PanelStep::backward_strip) {
      multiply_transposed(panel, strip, item / columns, item % columns);
    } else if constexpr (Step == PanelStep::forward_diagonal) {
      if (phase == 0) return take_sources(panel, item);
      substitute(panel, x_of(panel.first) + item, columns);
    } else {
      if (phase == 1) return substitute_back(panel, item);
      for (Index s = 0; s < panel.strips; ++s)
        x_of(panel.first)[item] -= sums_of(panel, s * panel.width)[item];
    }
  }

  /// The place of this row in the source's panel, or that panel's height where it has no such row.
  VOXFIT_INLINE Index place_in(const Source& source, const Panel& from, Id row) const {
    const Index place = first_from(rows + from.rows, source.first, from.height, row);
    return place < from.height && rows[from.rows + place] == row ? place : from.height;
  }

  VOXFIT_INLINE void update_block(const Panel& panel, Index row, Index column) const {
    if (column > row) return;
    std::array<double, 9> block{};
    for (Index s = panel.first_source; s < panel.source_end; ++s) {
      const Panel from = panels[sources[s].panel];
      const Index i = place_in(sources[s], from, rows[panel.rows + row]);
      const Index j = place_in(sources[s], from, rows[panel.rows + column]);
      if (i == from.height || j == from.height) continue;
      for (Index k = 0; k < 3 * Index{from.width}; ++k) {
        VOXFIT_UNROLL
        for (Index e = 0; e < 9; ++e)
          block[e] += at(from, 3 * i + e % 3, k) * at(from, 3 * j + e / 3, k);
      }
    }
    VOXFIT_UNROLL
    for (Index e = 0; e < 9; ++e) at(panel, 3 * row + e % 3, 3 * column + e / 3) -= block[e];
  }

  /// Every thread works out the pivot, so the diagonal keeps its old values until the last phase.
  VOXFIT_INLINE void factor_column(const Panel& panel, Index column, Index row,
                                   Shared& roots) const {
    const Index size = 3 * Index{panel.width};
    if (row < size && column == size) at(panel, row, row) = roots[row];
    if (row >= size || row < column) return;
    double pivot = at(panel, column, column);
    double value = at(panel, row, column);
    for (Index k = 0; k < column; ++k) {
      pivot -= at(panel, column, k) * at(panel, column, k);
      value -= at(panel, row, k) * at(panel, column, k);
    }
    (row == column ? roots[row] : at(panel, row, column)) = value / std::sqrt(pivot);
  }

  VOXFIT_INLINE void substitute(const Panel& panel, double* vector, Index stride) const {
    for (Index i = 0; i < 3 * Index{panel.width}; ++i) {
      double value = vector[i * stride];
      for (Index k = 0; k < i; ++k) value -= at(panel, i, k) * vector[k * stride];
      vector[i * stride] = value / at(panel, i, i);
    }
  }

  VOXFIT_INLINE void substitute_back(const Panel& panel, Index side) const {
    double* vector = x_of(panel.first) + side;
    const Index size = 3 * Index{panel.width};
    for (Index i = size; i-- > 0;) {
      double value = vector[i * columns];
      for (Index k = i + 1; k < size; ++k) value -= at(panel, k, i) * vector[k * columns];
      vector[i * columns] = value / at(panel, i, i);
    }
  }

  VOXFIT_INLINE void take_sources(const Panel& panel, Index item) const {
    const Index in_node = 3 * columns;
    for (Index s = panel.first_source; s < panel.source_end; ++s) {
      const Panel from = panels[sources[s].panel];
      const Index place = place_in(sources[s], from, rows[panel.rows + item / in_node]);
      if (place < from.height) x_of(panel.first)[item] -= sums_of(from, place)[item % in_node];
    }
  }

  VOXFIT_INLINE void multiply(const Panel& panel, Index row, Index side) const {
    double sum = 0;
    for (Index k = 0; k < 3 * Index{panel.width}; ++k)
      sum += at(panel, row, k) * x_of(panel.first)[k * columns + side];
    sums_of(panel, 0)[row * columns + side] = sum;
  }

  VOXFIT_INLINE void multiply_transposed(const Panel& panel, const Strip& strip, Index column,
                                         Index side) const {
    double sum = 0;
    for (Index i = 3 * Index{strip.first}; i < 3 * (Index{strip.first} + strip.count); ++i)
      sum += at(panel, i, column) * x_of(rows[panel.rows + i / 3])[i % 3 * columns + side];
    sums_of(panel, Index{strip.number} * panel.width)[column * columns + side] = sum;
  }
};

/// A 3 x 3 block of the matrix, and where the factor has it.
struct PlacedBlock {
  Index place;
  Index stride;
  std::array<double, 9> values;  ///< by columns
};

struct PlaceBlocks {
  const PlacedBlock* blocks;
  double* values;

  VOXFIT_INLINE void operator()(Index i) const {
    const PlacedBlock& block = blocks[i];
    for (Index e = 0; e < 9; ++e)
      values[block.place + e / 3 * block.stride + e % 3] = block.values[e];
  }
};

}  // namespace voxfit::kernels
