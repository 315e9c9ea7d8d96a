// Orders of elimination that keep a factor sparse, and the factor's pattern in one.
#pragma once

#include "fem/mesh/grouping.hpp"

namespace voxfit::fem {

enum class Ordering { cheapest, minimum_degree, nested_dissection };

/// Runs of columns that have the same rows, or so nearly the same that zeros cost less than
/// keeping them apart. Columns and rows count nodes, in the order of elimination.
struct Supernodes {
  std::vector<Id> order;  ///< the node of each column
  std::vector<Id> widths;
  Groups rows;  ///< sorted, so a supernode's own columns come first

  /// Floating-point operations of the factorisation.
  double operations() const;
};

/// `pattern` comes from `couple`. Nodes that are `left_out`, if any are, get no column.
Supernodes find_supernodes(const Groups& pattern, Ordering ordering,
                           std::span<const Id> left_out = {});

}  // namespace voxfit::fem
