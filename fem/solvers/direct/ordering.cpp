#include "fem/solvers/direct/ordering.hpp"

#include <metis.h>

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <mutex>

namespace voxfit::fem {
namespace {

/// Below this many operations a node, dissecting takes longer than it can save.
constexpr double worth_dissecting = 2e5;

/// The graph of the listed nodes, each numbered by its place in the list.
Groups renumber(const Groups& graph, const std::vector<Id>& nodes) {
  std::vector<Id> place(graph.size(), no_id);
  for (Id k = 0; k < nodes.size(); ++k) place[nodes[k]] = k;
  Groups result;
  result.items.reserve(graph.items.size());
  for (const Id node : nodes) {
    for (const Id other : graph[node]) {
      if (place[other] != no_id) result.items.push_back(place[other]);
    }
    result.close_group();
  }
  return result;
}

std::vector<Id> pick(const std::vector<Id>& items, const std::vector<Id>& places) {
  std::vector<Id> picked(places.size());
  std::ranges::transform(places, picked.begin(), [&](Id place) { return items[place]; });
  return picked;
}

std::vector<Id> by_minimum_degree(const Groups& graph) {
  const auto size = static_cast<Eigen::Index>(graph.size());
  Eigen::SparseMatrix<char> matrix(size, size);
  matrix.resizeNonZeros(std::ssize(graph.items));
  std::ranges::copy(graph.start, matrix.outerIndexPtr());
  std::ranges::copy(graph.items, matrix.innerIndexPtr());
  matrix.coeffs().setOnes();
  Eigen::PermutationMatrix<Eigen::Dynamic> order;
  Eigen::AMDOrdering<int>()(matrix.selfadjointView<Eigen::Lower>(), order);
  return {order.indices().begin(), order.indices().end()};
}

std::vector<Id> by_nested_dissection(const Groups& graph) {
  std::vector<idx_t> start{0};
  std::vector<idx_t> neighbours;
  for (Id node = 0; node < graph.size(); ++node) {
    std::ranges::remove_copy(graph[node], std::back_inserter(neighbours), node);
    start.push_back(static_cast<idx_t>(neighbours.size()));
  }
  auto size = static_cast<idx_t>(graph.size());
  std::vector<idx_t> order(size);
  std::vector<idx_t> place(size);
  // METIS seeds and draws from the C library's one generator.
  static std::mutex generator;
  const std::scoped_lock lock(generator);
  if (METIS_NodeND(&size, start.data(), neighbours.data(), nullptr, nullptr, order.data(),
                   place.data()) != METIS_OK)
    throw std::bad_alloc();
  return {order.begin(), order.end()};
}

/// Each column's parent is the first row below its diagonal (Liu, 1986), or the graph's size.
std::vector<Id> elimination_tree(const Groups& graph) {
  const auto none = static_cast<Id>(graph.size());
  std::vector<Id> parent(none, none);
  std::vector<Id> ancestor(none, none);
  for (Id column = 0; column < none; ++column) {
    for (Id node : graph[column]) {
      while (node < column) {
        if (ancestor[node] == none) parent[node] = column;
        node = std::exchange(ancestor[node], column);
      }
    }
  }
  return parent;
}

/// An order with the same fill, in which every subtree is contiguous and ends with its root.
std::vector<Id> postorder(const std::vector<Id>& parent) {
  const Index count = parent.size();
  std::vector<Id> size(count + 1, 1);
  for (Index node = 0; node < count; ++node) size[parent[node]] += size[node];
  std::vector<Id> end_of_children(count + 1, static_cast<Id>(count));
  std::vector<Id> order(count);
  for (Index node = count; node-- > 0;) {
    Id& end = end_of_children[parent[node]];
    order[end_of_children[node] = end - 1] = static_cast<Id>(node);
    end -= size[node];
  }
  return order;
}

/// Whether a supernode may store this many zeros. Narrow ones are slow, so they may take more.
bool may_pad(double width, double height, double zeros) {
  const double share = width < 4 ? 0.5 : width < 16 ? 0.15 : 0.03;
  return zeros <= share * width * height;
}

/// Joins runs of columns into supernodes. A column's rows are its neighbours' and its children's.
/// One child is the column before it.
void merge_columns(const Groups& graph, Supernodes& supernodes) {
  const std::vector<Id> parent = elimination_tree(graph);
  std::vector<std::vector<Id>> waiting(graph.size() + 1);
  std::vector<Id> chain_of(graph.size(), no_id);
  std::vector<Id> rows;
  Id chain = 0;
  Id first = 0;
  double zeros = 0;
  const auto close = [&](Id end, Index row_count) {
    auto& items = supernodes.rows.items;
    items.insert(items.end(), rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(row_count));
    std::sort(items.begin() + supernodes.rows.start.back(), items.end());
    supernodes.rows.close_group();
    supernodes.widths.push_back(end - std::exchange(first, end));
    std::erase_if(rows, [&](Id row) { return row < end; });
    zeros = 0;
  };
  for (Id column = 0; column < graph.size(); ++column) {
    const Index known = rows.size();
    const auto note = [&](Id row) {
      if (row >= column && std::exchange(chain_of[row], chain) != chain) rows.push_back(row);
    };
    std::ranges::for_each(graph[column], note);
    for (const Id child : waiting[column]) std::ranges::for_each(supernodes.rows[child], note);
    zeros += static_cast<double>((column - first) * (rows.size() - known));
    if (!may_pad(column - first + 1, static_cast<double>(rows.size()), zeros)) close(column, known);
    if (parent[column] == column + 1 && column + 1 < graph.size()) continue;
    waiting[parent[column]].push_back(static_cast<Id>(supernodes.widths.size()));
    close(column + 1, rows.size());
    rows.clear();
    ++chain;
  }
}

Supernodes eliminate(const Groups& graph, const std::vector<Id>& order) {
  Supernodes supernodes{pick(order, postorder(elimination_tree(renumber(graph, order)))), {}, {}};
  merge_columns(renumber(graph, supernodes.order), supernodes);
  return supernodes;
}

}  // namespace

double Supernodes::operations() const {
  double sum = 0;
  for (Index s = 0; s < widths.size(); ++s) {
    const auto height = static_cast<double>(rows[s].size());
    sum += 9 * (std::pow(height, 3) - std::pow(height - widths[s], 3));
  }
  return sum;
}

Supernodes find_supernodes(const Groups& pattern, Ordering ordering, std::span<const Id> left_out) {
  std::vector<Id> nodes(pattern.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  for (const Id node : left_out) nodes[node] = no_id;
  std::erase(nodes, no_id);
  if (nodes.empty()) return {};
  const Groups graph = renumber(pattern, nodes);

  const bool dissect = ordering == Ordering::nested_dissection;
  Supernodes best =
      eliminate(graph, dissect ? by_nested_dissection(graph) : by_minimum_degree(graph));
  if (ordering == Ordering::cheapest &&
      best.operations() > worth_dissecting * static_cast<double>(nodes.size())) {
    Supernodes dissected = eliminate(graph, by_nested_dissection(graph));
    if (dissected.operations() < best.operations()) best = std::move(dissected);
  }
  best.order = pick(nodes, best.order);
  return best;
}

}  // namespace voxfit::fem
