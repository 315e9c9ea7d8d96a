#include "fem/ranks/communicator.hpp"

#include <bit>
#include <functional>

namespace voxfit::fem {

/// By recursive doubling, in which both ranks of a pair add the same two numbers. Ranks past the
/// last power of two leave it to a partner.
void Communicator::sum(std::span<double> values) const {
  if (alone()) return;
  const Index doubling = std::bit_floor(size_);
  const auto bytes = std::as_writable_bytes(values);
  if (rank_ >= doubling) {
    trade(std::array{Parcel{rank_ - doubling, bytes, {}}});
    return trade(std::array{Parcel{rank_ - doubling, {}, bytes}});
  }
  std::vector<double> theirs(values.size());
  const auto add_from = [&](Index rank, std::span<const std::byte> out) {
    trade(std::array{Parcel{rank, out, std::as_writable_bytes(std::span(theirs))}});
    std::ranges::transform(values, theirs, values.begin(), std::plus());
  };
  const bool has_partner = rank_ + doubling < size_;
  if (has_partner) add_from(rank_ + doubling, {});
  for (Index bit = 1; bit < doubling; bit *= 2) add_from(rank_ ^ bit, bytes);
  if (has_partner) trade(std::array{Parcel{rank_ + doubling, bytes, {}}});
}

}  // namespace voxfit::fem
