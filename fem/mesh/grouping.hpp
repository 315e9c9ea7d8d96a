// Two ways to put numbered items into groups.
#pragma once

#include <numeric>
#include <span>
#include <utility>

#include "fem/mesh/pieces.hpp"

namespace voxfit::fem {

/// Group g holds items[start[g]] up to items[start[g + 1]].
struct Groups {
  std::vector<Id> start{0};
  std::vector<Id> items;

  Index size() const { return start.size() - 1; }
  std::span<const Id> operator[](Index group) const {
    return {items.data() + start[group], items.data() + start[group + 1]};
  }
  void close_group() { start.push_back(static_cast<Id>(items.size())); }
};

/// A counting sort of items 0 to count - 1, which keeps their order within a group. Several threads
/// call `key_of`.
template <class KeyOf>
Groups group_by(Index count, Index key_count, const KeyOf& key_of) {
  // Each share counts all keys, which only pays with more items than that.
  const Index shares =
      std::clamp<Index>(count / std::max(2 * key_count, piece_size), 1, kernels::host_threads());
  std::vector<std::vector<Id>> places(shares);
  kernels::on_threads(shares, [&](Index share) {
    std::vector<Id> counts(key_count);
    for (Index i = count * share / shares, end = count * (share + 1) / shares; i < end; ++i)
      ++counts[key_of(i)];
    places[share] = std::move(counts);
  });
  Groups groups{std::vector<Id>(key_count + 1), std::vector<Id>(count)};
  Id next = 0;
  for (Index key = 0; key < key_count; ++key) {
    for (std::vector<Id>& own : places) own[key] = std::exchange(next, next + own[key]);
    groups.start[key + 1] = next;
  }
  kernels::on_threads(shares, [&](Index share) {
    Id* own = places[share].data();
    for (Index i = count * share / shares, end = count * (share + 1) / shares; i < end; ++i)
      groups.items[own[key_of(i)]++] = static_cast<Id>(i);
  });
  return groups;
}

/// Union-find in which a set's root is its lowest item, so that sets can be numbered in one pass.
class DisjointSets {
 public:
  explicit DisjointSets(Index count = 0) { reset(count); }

  void reset(Index count) {
    parent_.resize(count);
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  Id root(Index item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return static_cast<Id>(item);
  }

  /// An item of the same set, which is often its root.
  Id parent(Index item) const { return parent_[item]; }

  /// Returns the new root.
  Id unite(Index a, Index b) {
    const Id first = root(a);
    const Id second = root(b);
    return parent_[std::max(first, second)] = std::min(first, second);
  }

  /// Each item's set, numbered in the order of the lowest items, and the number of sets.
  std::pair<std::vector<Id>, Index> number() && {
    Id count = 0;
    for (Index i = 0; i < parent_.size(); ++i) {
      parent_[i] = parent_[i] == i ? count++ : parent_[parent_[i]];
    }
    return {std::move(parent_), count};
  }

 private:
  std::vector<Id> parent_;
};

}  // namespace voxfit::fem
