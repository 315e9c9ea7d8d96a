// Tells data apart that differ by accident.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

namespace voxfit {

/// The bytes of a plain value, or of the plain values in a vector, a string or a matrix.
template <class T>
auto bytes_of(T& value) {
  if constexpr (requires { value.data(); }) {
    return std::as_bytes(std::span(value.data(), value.size()));
  } else {
    static_assert(std::is_trivially_copyable_v<T>);
    return std::as_bytes(std::span(&value, 1));
  }
}

using Checksum = std::uint32_t;

/// CRC-32, continued from `start`.
Checksum extend_checksum(Checksum start, std::span<const std::byte> bytes);

/// Of bytes that are checked in pieces.
struct Digest {
  std::uint64_t sum = 0;
  std::uint64_t bytes = 0;
};

inline Digest digest_of(std::span<const std::byte> bytes) {
  return {extend_checksum(0, bytes), bytes.size()};
}
/// Of the pieces, one after the other.
Digest joined(std::span<const Digest> pieces);

/// The parts must have no padding.
template <class... Components>
Checksum checksum(const Components&... parts) {
  Checksum sum = 0;
  ((sum = extend_checksum(sum, bytes_of(parts))), ...);
  return sum;
}

}  // namespace voxfit
