// The bytes of a file, as they are stored or after unpacking, read at any place.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>

#include "src/read/images/pixels.hpp"

namespace voxfit::images {

/// Calls throw InputError where the data are damaged, and std::system_error where the machine
/// cannot read them.
class Bytes {
 public:
  explicit Bytes(Path file) : file_(std::move(file)) {}
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  virtual ~Bytes() = default;

  const Path& file() const { return file_; }

  /// Returns the number of bytes that were read, which is fewer than asked for only at the end.
  virtual std::size_t read(std::size_t offset, std::span<char> into) = 0;
  /// The length, where that is known without unpacking everything.
  virtual std::optional<std::size_t> known_length() const = 0;
  /// The length, or any number from `enough` on where it is at least that.
  virtual std::size_t length(std::size_t /*enough*/) { return known_length().value(); }

  /// Up to `most` bytes.
  std::string text(std::size_t offset, std::size_t most);

 private:
  Path file_;
};

using SharedBytes = std::shared_ptr<Bytes>;

SharedBytes stored_bytes(const Path& file);

/// What the zlib or gzip streams from `offset` on unpack to. Reading forwards is cheapest.
SharedBytes inflated_bytes(SharedBytes packed, std::size_t offset);

/// A binary header, or a part of one.
class BinaryHeader {
 public:
  /// Throws InputError where the data end before `length` bytes.
  BinaryHeader(Bytes& data, std::size_t offset, std::size_t length);

  template <class Number>
  Number at(std::size_t offset) const {
    std::array<char, sizeof(Number)> bytes{};
    bytes_.copy(bytes.data(), bytes.size(), offset);
    if (big_endian) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }
  /// Three numbers in a row.
  template <class Number>
  Image::Vector triple_at(std::size_t offset) const {
    const auto number = [&](std::size_t i) {
      return static_cast<double>(at<Number>(offset + i * sizeof(Number)));
    };
    return {number(0), number(1), number(2)};
  }
  /// Likewise. A negative one becomes too large to be allowed.
  template <class Integer>
  Image::Size size_at(std::size_t offset) const {
    const auto count = [&](std::size_t i) {
      return static_cast<std::size_t>(at<Integer>(offset + i * sizeof(Integer)));
    };
    return {count(0), count(1), count(2)};
  }
  /// Up to the first zero, and without spaces at the ends.
  std::string text_at(std::size_t offset, std::size_t most) const;

  bool big_endian = false;

 private:
  std::string bytes_;
};

}  // namespace voxfit::images
