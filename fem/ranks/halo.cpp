#include "fem/ranks/halo.hpp"

namespace voxfit::fem {
namespace {

/// A rank's statement that it has the node with this label.
struct Claim {
  Halo::Label label;
  Index rank;
};

/// For each rank, the other ranks' claims to the labels that it claims too.
std::vector<std::vector<Claim>> match(const std::vector<std::vector<Halo::Label>>& by_rank) {
  std::vector<Claim> claims;
  for (Index rank = 0; rank < by_rank.size(); ++rank) {
    for (const Halo::Label label : by_rank[rank]) claims.push_back({label, rank});
  }
  std::ranges::stable_sort(claims, {}, &Claim::label);
  std::vector<std::vector<Claim>> rivals(by_rank.size());
  for (Index a = 0; a < claims.size(); ++a) {
    for (Index b = a + 1; b < claims.size() && claims[b].label == claims[a].label; ++b) {
      rivals[claims[a].rank].push_back(claims[b]);
      rivals[claims[b].rank].push_back(claims[a]);
    }
  }
  return rivals;
}

}  // namespace

/// Each label has a home rank, where its claims meet. So no rank sees all of them.
Halo::Halo(const Communicator& comm, std::vector<std::pair<Label, Id>> candidates) : comm_(comm) {
  std::ranges::sort(candidates);
  std::vector<std::vector<Label>> by_home(comm.size());
  for (const auto& [label, node] : candidates) by_home[label % comm.size()].push_back(label);
  std::vector<Claim> rivals;
  for (const auto& list : comm.exchange(match(comm.exchange(std::move(by_home)))))
    rivals.insert(rivals.end(), list.begin(), list.end());
  std::ranges::sort(rivals, {}, &Claim::label);

  std::vector<std::vector<Id>> places(comm.size());
  auto rival = rivals.begin();
  for (const auto& [label, node] : candidates) {
    Id copies = 1;
    for (; rival != rivals.end() && rival->label == label; ++rival, ++copies)
      places[rival->rank].push_back(static_cast<Id>(nodes_.size()));
    if (copies == 1) continue;
    nodes_.push_back(node);
    copies_.push_back(copies);
  }
  for (Index rank = 0; rank < comm.size(); ++rank) {
    if (!places[rank].empty()) neighbours_.push_back({rank, std::move(places[rank])});
  }
}

Halo Halo::part(const std::function<Id(Id)>& number) const {
  Halo kept;
  kept.comm_ = comm_;
  std::vector<Id> new_places(nodes_.size(), kernels::no_id);
  for (Index place = 0; place < nodes_.size(); ++place) {
    const Id node = number(nodes_[place]);
    if (node == kernels::no_id) continue;
    new_places[place] = static_cast<Id>(kept.nodes_.size());
    kept.nodes_.push_back(node);
    kept.copies_.push_back(copies_[place]);
  }
  for (Neighbour neighbour : neighbours_) {
    for (Id& place : neighbour.places) place = new_places[place];
    std::erase(neighbour.places, kernels::no_id);
    if (!neighbour.places.empty()) kept.neighbours_.push_back(std::move(neighbour));
  }
  return kept;
}

std::vector<bool> Halo::owned(Index node_count) const {
  std::vector<bool> own(node_count, true);
  for (const auto& [rank, places] : neighbours_) {
    if (rank > comm_.rank()) break;
    for (const Id place : places) own[nodes_[place]] = false;
  }
  return own;
}

}  // namespace voxfit::fem
