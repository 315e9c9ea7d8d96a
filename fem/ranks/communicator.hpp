// The processes that share some work. All of them must make the same calls in the same order, from
// their main threads. For a process alone every call is trivial.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/runtime/portable.hpp"

namespace voxfit::fem {

using kernels::Index;

template <class T>
std::vector<T> concatenated(const std::vector<std::vector<T>>& lists) {
  Index count = 0;
  for (const std::vector<T>& list : lists) count += list.size();
  std::vector<T> all;
  all.reserve(count);
  for (const std::vector<T>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// What goes to one rank, and where its own parcel for this one lands. Either may be empty.
struct Parcel {
  Index rank;
  std::span<const std::byte> out;
  std::span<std::byte> in;
};

/// Sends and receives the parcels, and returns when all have arrived. Ranks talk through no other
/// call.
void trade(std::span<const Parcel> parcels);

/// The first `size` ranks of a launch.
class Communicator {
 public:
  Communicator() = default;
  Communicator(Index rank, Index size) : rank_(rank), size_(size) {}

  Index rank() const { return rank_; }
  Index size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  bool alone() const { return size_ == 1; }

  /// Where a rank's even share of `count` items starts.
  Index first_of(Index rank, Index count) const { return count * rank / size_; }

  /// Every rank gets the same sums, to the bit.
  void sum(std::span<double> values) const;
  double sum(double value) const {
    sum({&value, 1});
    return value;
  }
  Index count(Index own) const { return static_cast<Index>(sum(static_cast<double>(own))); }
  bool any(bool own) const { return count(own ? 1 : 0) > 0; }
  bool all(bool own) const { return !any(!own); }
  /// The sum of the earlier ranks' counts.
  Index count_before(Index own) const {
    const std::vector<Index> counts = gather(std::vector{own});
    return std::reduce(counts.begin(), counts.begin() + static_cast<std::ptrdiff_t>(rank_));
  }
  template <class T>
  bool agrees_on(T own) const {
    return std::ranges::count(gather(std::vector{own}), own) == static_cast<std::ptrdiff_t>(size_);
  }
  /// Returns when every rank has got here.
  void meet() const { sum(0); }

  /// Sends a list to each rank, and returns those that each sent here.
  template <class T>
  std::vector<std::vector<T>> exchange(std::vector<std::vector<T>> out) const {
    std::vector<std::vector<T>> in(size_);
    in[rank_] = std::move(out[rank_]);
    deliver([&](Index rank) { return std::span<const T>(out[rank]); }, in);
    return in;
  }

  /// All ranks' lists, one after the other.
  template <class T>
  std::vector<T> gather(std::vector<T> own) const {
    if (alone()) return own;
    std::vector<std::vector<T>> in(size_);
    in[rank_] = std::move(own);
    deliver([&](Index) { return std::span<const T>(in[rank_]); }, in);
    return concatenated(in);
  }

 private:
  template <class ListFor, class T>
  void deliver(const ListFor& list_for, std::vector<std::vector<T>>& in) const {
    std::vector<Index> sent(size_);
    std::vector<Index> coming(size_);
    trade_with_all([&](Index rank) {
      sent[rank] = list_for(rank).size();
      return std::pair(std::span(&sent[rank], 1), std::span(&coming[rank], 1));
    });
    trade_with_all([&](Index rank) {
      in[rank].resize(coming[rank]);
      return std::pair(list_for(rank), std::span(in[rank]));
    });
  }

  template <class SpansFor>
  void trade_with_all(const SpansFor& spans_for) const {
    std::vector<Parcel> parcels;
    for (Index rank = 0; rank < size_; ++rank) {
      if (rank == rank_) continue;
      const auto [out, in] = spans_for(rank);
      parcels.push_back({rank, std::as_bytes(out), std::as_writable_bytes(in)});
    }
    trade(parcels);
  }

  Index rank_ = 0;
  Index size_ = 1;
};

/// Sums a plain Eigen matrix over the ranks.
template <class Matrix>
Matrix summed(const Communicator& comm, Matrix matrix) {
  comm.sum({matrix.data(), static_cast<Index>(matrix.size())});
  return matrix;
}

}  // namespace voxfit::fem
