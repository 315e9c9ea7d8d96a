// The nodes that a rank shares with others. Each element belongs to one rank, and a node to every
// rank that has an element at it.
#pragma once

#include <functional>

#include "fem/ranks/communicator.hpp"

namespace voxfit::fem {

using kernels::Id;

class Halo {
 public:
  using Label = std::uint64_t;

  struct Neighbour {
    Index rank;
    std::vector<Id> places;  ///< in `nodes`; the neighbour lists the same nodes in the same order
  };

  Halo() = default;
  /// Of the candidates, those that have the same label on several ranks are one node.
  Halo(const Communicator& comm, std::vector<std::pair<Label, Id>> candidates);

  const Communicator& comm() const { return comm_; }
  const std::vector<Id>& nodes() const { return nodes_; }
  const std::vector<Neighbour>& neighbours() const { return neighbours_; }
  /// How many ranks have the node at this place.
  Id copies(Index place) const { return copies_[place]; }
  /// A node is owned by the first rank that has it.
  std::vector<bool> owned(Index node_count) const;

  /// Of the nodes that get a new number in place of no_id. All ranks that have a node must agree.
  Halo part(const std::function<Id(Id node)>& number) const;

  /// Folds all ranks' values for each of `nodes` in the order of the ranks, so that all get the
  /// same bits. A node's values follow each other.
  template <class T, class Fold>
  void combine(std::span<T> values, T start, const Fold& fold) const {
    if (nodes_.empty()) return;
    const Index width = values.size() / nodes_.size();
    std::vector<std::vector<T>> out(neighbours_.size());
    std::vector<std::vector<T>> in(out.size());
    std::vector<Parcel> parcels;
    for (Index n = 0; n < out.size(); ++n) {
      const auto& [rank, places] = neighbours_[n];
      out[n].resize(places.size() * width);
      in[n].resize(out[n].size());
      for (Index k = 0; k < width; ++k) {
        for (Index i = 0; i < places.size(); ++i)
          out[n][i * width + k] = values[places[i] * width + k];
      }
      parcels.push_back(
          {rank, std::as_bytes(std::span(out[n])), std::as_writable_bytes(std::span(in[n]))});
    }
    trade(parcels);

    std::vector<T> folded(values.size(), start);
    const auto take = [&](Index n) {
      const T* theirs = in[n].data();
      for (const Id place : neighbours_[n].places) {
        for (Index i = place * width; i < (place + 1) * width; ++i)
          folded[i] = fold(folded[i], *theirs++);
      }
    };
    Index n = 0;
    for (; n < in.size() && neighbours_[n].rank < comm_.rank(); ++n) take(n);
    std::ranges::transform(folded, values, folded.begin(), fold);
    for (; n < in.size(); ++n) take(n);
    std::ranges::copy(folded, values.begin());
  }

  /// The same in a vector with one value for every node.
  template <class T, class Fold>
  void combine_at_nodes(std::vector<T>& values, const Fold& fold) const {
    std::vector<T> shared;
    shared.reserve(nodes_.size());
    for (const Id node : nodes_) shared.push_back(values[node]);
    combine(std::span(shared), T{}, fold);
    for (Index i = 0; i < shared.size(); ++i) values[nodes_[i]] = shared[i];
  }

  template <class T>
  void add_up(std::span<T> values) const {
    combine(values, T{}, std::plus());
  }

  /// Gives each place the least label that any rank has there.
  void take_least(std::span<Label> labels) const {
    combine(labels, ~Label{0}, [](Label a, Label b) { return std::min(a, b); });
  }

 private:
  Communicator comm_;
  std::vector<Id> nodes_;
  std::vector<Id> copies_;
  std::vector<Neighbour> neighbours_;  ///< by rank
};

}  // namespace voxfit::fem
